//! Takes a table in an app's own buffer to a Merkle root, on its device and in its encoder.

use tip5_gpu::wgpu::{self, BufferUsages, util::DeviceExt};
use tip5_gpu::{BufferTable, Digest, Element, Hasher, Options, Table, Wait};

const ROWS: u64 = 1024;
const WIDTH: u64 = 16;
const DIGEST_BYTES: u64 = 40;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The app's device. With `SHADER_INT64` and `SHADER_F64` it would get faster kernels.
    let adapter = wgpu::Instance::default().request_adapter(&Default::default());
    let (device, queue) = adapter.wait()?.request_device(&Default::default()).wait()?;
    let cells: Vec<Element> = (0..ROWS * WIDTH).map(Element::new).collect();
    let rows = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(&cells),
        usage: BufferUsages::STORAGE,
    });
    let buffer = |digests, usage| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: digests * DIGEST_BYTES,
            usage,
            mapped_at_creation: false,
        })
    };
    let nodes = buffer(2 * ROWS, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let readback = buffer(1, BufferUsages::MAP_READ | BufferUsages::COPY_DST);

    // Once, away from the frame loop.
    let hasher = Hasher::from_device(&device, &queue, &Options::new()).wait()?;
    let table = BufferTable::from_rows(&[rows.slice(..)], WIDTH)?;
    let leaves = nodes.slice(ROWS * DIGEST_BYTES..);
    let hash_rows = hasher.prepare_hash_rows(&table, leaves).wait()?;
    let build_tree = hasher.prepare_merkle_tree(nodes.slice(..)).wait()?;

    // In any frame.
    let mut encoder = device.create_command_encoder(&Default::default());
    hash_rows.record(&mut encoder);
    build_tree.record(&mut encoder);
    encoder.copy_buffer_to_buffer(&nodes, DIGEST_BYTES, &readback, 0, DIGEST_BYTES);
    encoder.map_buffer_on_submit(&readback, wgpu::MapMode::Read, .., drop);
    queue.submit([encoder.finish()]);

    hash_rows.check().wait()?;
    build_tree.check().wait()?;
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let root: Digest = bytemuck::checked::pod_read_unaligned(&readback.get_mapped_range(..)?);
    let on_host = Table::from_rows(&cells, WIDTH as usize)?;
    assert_eq!(root, hasher.merkle_root_of_rows(&on_host).wait()?);
    println!("{root}");
    Ok(())
}
