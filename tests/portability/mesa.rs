//! Each kernel on Vulkan and GL, on a device with no more than WebGPU's default limits.

use serde_json::{Value, from_value};
use tip5_gpu::wgpu::{self, Backends, Features};
use tip5_gpu::{Digest, Element, Hasher, Options, Params, Puzzle, SearchOptions, Shader, Wait};

/// Opens each kernel that needs no more than these features, and checks it.
#[expect(deprecated, reason = "the call must keep working")]
fn check_kernels(backends: Backends, features: Features) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapter = instance.request_adapter(&Default::default()).wait();
    let adapter = adapter.expect("scripts/check-mesa installs a software adapter");
    let options = Options::new().cache_dir(None);
    let shaders = Shader::all(&options.clone().without(!features)).unwrap();
    let searches: Vec<_> = shaders
        .iter()
        .filter(|shader| shader.entry() == "search")
        .collect();
    assert!(!searches.is_empty());
    for shader in searches {
        println!("kernel {}", shader.kernel());
        let descriptor = wgpu::DeviceDescriptor {
            required_features: shader.features(),
            required_limits: wgpu::Limits::defaults(),
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).wait().unwrap();
        let options = options.clone().kernel(shader.kernel());
        let hasher = Hasher::from_device(&device, &queue, &options)
            .wait()
            .unwrap();
        check_searches(&hasher);
        check_siblings(&hasher);
        check_batches(&hasher);
    }
}

fn vectors(kind: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("../data/tip5.json")).unwrap();
    from_value(all[kind].clone()).unwrap()
}

/// With a known answer as the threshold, a search finds that nonce and exactly the lower hashes.
fn check_searches(hasher: &Hasher) {
    for vector in vectors("kernel_mast_hash") {
        let puzzle = Puzzle::kernel_mast_hash(
            from_value(vector["kernel_auth_path"].clone()).unwrap(),
            from_value(vector["header_auth_path"].clone()).unwrap(),
        );
        let nonce: Digest = from_value(vector["nonce"].clone()).unwrap();
        let digest: Digest = from_value(vector["digest"].clone()).unwrap();
        let first = nonce.0[0].value();
        let counters = first..first + 700;
        let options = SearchOptions::new().nonce(nonce).counters(counters.clone());
        let hits = hasher
            .search(&puzzle, digest, options)
            .unwrap()
            .all_hits()
            .wait()
            .unwrap();
        assert_eq!((hits[0].nonce, hits[0].hash), (nonce, digest));

        assert_eq!(
            hasher.hash_nonces(&puzzle, &[nonce]).wait().unwrap(),
            [digest]
        );

        let [_, b, c, d, e] = nonce.0;
        let expected =
            counters.filter(|&a| puzzle.hash(Digest([Element::new(a), b, c, d, e])) <= digest);
        assert!(hits.iter().map(|hit| hit.counter).eq(expected));
    }
}

/// A known answer's last step, among more siblings than one dispatch takes.
fn check_siblings(hasher: &Hasher) {
    let vector = &vectors("kernel_mast_hash")[0];
    let kernel: [Digest; 2] = from_value(vector["kernel_auth_path"].clone()).unwrap();
    let header: [Digest; 3] = from_value(vector["header_auth_path"].clone()).unwrap();
    let nonce: Digest = from_value(vector["nonce"].clone()).unwrap();
    let digest: Digest = from_value(vector["digest"].clone()).unwrap();
    let head = Puzzle::builder().hash_varlen().build().unwrap();
    let tail = (Puzzle::builder().hash_with_right(header[0]))
        .hash_with_right(header[1])
        .hash_with_left(header[2])
        .hash_varlen()
        .hash_with_right(kernel[0]);
    let tails = [(tail.build().unwrap(), digest)];
    let mut siblings = vec![Digest::MAX; 130];
    siblings[129] = kernel[1];
    let first = nonce.0[0].value();
    let options = SearchOptions::new().nonce(nonce).counters(first..first + 1);
    let search = hasher.search_siblings(&head, &tails, &siblings, options);
    let hits = search.wait().unwrap().all_hits().wait().unwrap();
    let last = hits.last().unwrap();
    assert_eq!((last.sibling, last.hash), (129, digest));
}

fn check_batches(hasher: &Hasher) {
    let elements = |value: &Value| -> Vec<Element> {
        let values: Vec<u64> = from_value(value.clone()).unwrap();
        values.into_iter().map(Element::new).collect()
    };
    let state = |value: &Value| <[Element; 16]>::try_from(elements(value)).unwrap();
    let (inputs, outputs): (Vec<_>, Vec<_>) = (vectors("permute").iter())
        .map(|vector| (state(&vector["input"]), state(&vector["output"])))
        .unzip();
    assert_eq!(hasher.permute_many(&inputs).wait().unwrap(), outputs);

    for (kind, params) in [
        ("hash_varlen", Params::NEPTUNE),
        ("nockchain_hash_varlen", Params::NOCKCHAIN),
    ] {
        let (inputs, digests): (Vec<_>, Vec<Digest>) = (vectors(kind).iter())
            .map(|vector| {
                (
                    elements(&vector["input"]),
                    from_value::<Digest>(vector["digest"].clone()).unwrap(),
                )
            })
            .unzip();
        assert_eq!(
            hasher
                .with_params(params)
                .hash_varlen_many(&inputs)
                .wait()
                .unwrap(),
            digests
        );
    }
    for vector in vectors("merkle_root") {
        let leaves: Vec<Digest> = from_value(vector["leaves"].clone()).unwrap();
        assert_eq!(
            hasher.merkle_root(&leaves).wait().unwrap().to_string(),
            vector["digest"]
        );
    }
}

#[test]
fn every_kernel_is_exact_on_vulkan() {
    check_kernels(Backends::VULKAN, Features::all());
}

#[test]
fn kernels_without_optional_features_are_exact_on_gl() {
    check_kernels(Backends::GL, Features::empty());
}
