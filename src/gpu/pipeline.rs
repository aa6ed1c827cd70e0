//! Compiling a kernel with an entry point, and dispatching it.

use super::Gpu;
use crate::Result;
use crate::kernel::{EntryPoint, Kernel};

/// A compiled shader, and the shape of its dispatches.
#[derive(Clone, Debug)]
pub(super) struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    items_per_workgroup: u32,
    longest_side: u32,
}

/// Compiles a shader whose entry point is `main`, with no checks at run time. A failure goes to the
/// caller's error scope, or else to the device's error handler.
///
/// # Safety
///
/// The shader must index only within bounds, never divide by zero, end each of its loops, and
/// write its workgroup memory before it reads it.
pub unsafe fn compile_trusted(
    device: &wgpu::Device,
    label: &str,
    source: &str,
) -> wgpu::ComputePipeline {
    // Only Direct3D's compilers take long enough that a user should be told.
    let level = match device.adapter_info().backend {
        wgpu::Backend::Dx12 => log::Level::Info,
        _ => log::Level::Debug,
    };
    log::log!(level, "compiling the shader {label}");
    let descriptor = wgpu::ShaderModuleDescriptor {
        label: Some(label),
        source: wgpu::ShaderSource::Wgsl(source.into()),
    };
    let checks = wgpu::ShaderRuntimeChecks::unchecked();
    // SAFETY: the caller vouches for what these checks would enforce.
    let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(label),
        layout: None,
        module: &module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    })
}

impl Pipeline {
    pub(super) async fn compile(gpu: &Gpu, kernel: &Kernel, entry: &EntryPoint) -> Result<Self> {
        let label = format!("{} {}", kernel.name, entry.name);
        let source = kernel.source(entry);
        // SAFETY: the source is this crate's own. Its loops run to counts that the host writes,
        // it divides only by constants, and each index is masked, compared with its bound, or
        // written by the host within the array's length.
        let create = || unsafe { compile_trusted(&gpu.device, &label, &source) };
        Ok(Self {
            pipeline: gpu.scoped(create).await?,
            items_per_workgroup: kernel.workgroup_size / kernel.threads_per_item(entry),
            longest_side: gpu.device.limits().max_compute_workgroups_per_dimension,
        })
    }

    /// Binds these buffers to bindings 0, 1 and so on. Call it inside `scoped`.
    pub(super) fn bind(&self, gpu: &Gpu, buffers: &[wgpu::BufferBinding<'_>]) -> wgpu::BindGroup {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(buffer.clone()),
            })
            .collect();
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.get_bind_group_layout(0),
            entries: &entries,
        })
    }

    /// The most items of one dispatch. It is at most 2^30, so that the index of every thread fits a
    /// `u32`, even of those past the last item.
    pub(super) fn most_items(&self) -> u32 {
        let workgroups = self.longest_side.saturating_mul(self.longest_side);
        workgroups
            .saturating_mul(self.items_per_workgroup)
            .min(1 << 30)
    }

    /// The number of workgroups that `record` dispatches in each layer for this many items.
    pub(super) fn workgroups(&self, items: u32) -> u32 {
        let [width, height] =
            rectangle(items.div_ceil(self.items_per_workgroup), self.longest_side);
        width * height
    }

    /// Records a dispatch over 1 to `most_items` items. Each item runs once in each of `layers`,
    /// which is the dispatch's depth.
    pub(super) fn record(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        bindings: &wgpu::BindGroup,
        items: u32,
        layers: u32,
    ) {
        let [width, height] =
            rectangle(items.div_ceil(self.items_per_workgroup), self.longest_side);
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, bindings, &[]);
        pass.dispatch_workgroups(width, height, layers);
    }
}

/// The width and height of a rectangle of at least this many workgroups. The width is within
/// `longest_side`, and the excess is less than one column.
fn rectangle(workgroups: u32, longest_side: u32) -> [u32; 2] {
    let height = workgroups.div_ceil(longest_side).max(1);
    [workgroups.div_ceil(height), height]
}

#[test]
fn rectangles_cover_their_workgroups_within_the_limit() {
    for workgroups in [1, 65_535, 65_536, 131_071, 1 << 24] {
        let [width, height] = rectangle(workgroups, 65_535);
        assert!(width <= 65_535 && (workgroups..workgroups + height).contains(&(width * height)));
    }
}
