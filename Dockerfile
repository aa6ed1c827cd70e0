# docker build -t tip5-gpu .
# NVIDIA:         docker run --gpus all -v tip5-gpu:/data tip5-gpu mine --node http://relay-host:9790
# AMD and Intel:  docker run --device /dev/dri -v tip5-gpu:/data tip5-gpu mine --node http://relay-host:9790

FROM rust:1-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM debian:trixie-slim
# NVIDIA's runtime brings its own Vulkan driver, which needs the EGL and X libraries to load.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libegl1 libvulkan1 libxext6 mesa-vulkan-drivers \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /built/bin/tip5-gpu /usr/local/bin/
# Without `graphics`, that runtime leaves Vulkan out.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility \
    XDG_CACHE_HOME=/data/cache \
    XDG_STATE_HOME=/data/state
VOLUME /data
ENTRYPOINT ["tip5-gpu", "--require-gpu"]
CMD ["mine", "--demo"]
