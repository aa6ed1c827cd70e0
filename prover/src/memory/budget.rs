//! Asks the driver how much of the card's memory this process may use.
//!
//! Waiting for an allocation to fail would not do. Windows and amdgpu do not refuse one past the
//! budget. They page memory out to the host instead, and the proof then crawls.

use tip5_gpu::wgpu;

/// The card's memory that the driver offers, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Budget {
    /// What this process could still allocate now.
    pub(crate) free: u64,
    /// What this process could allocate with no other program on the card.
    pub(crate) total: u64,
}

/// The device's budget now. It is `None` on GL, and where the driver does not tell.
pub(crate) fn driver_budget(device: &wgpu::Device) -> Option<Budget> {
    match device.adapter_info().backend {
        #[cfg(any(target_os = "linux", windows))]
        wgpu::Backend::Vulkan => of_vulkan(device),
        #[cfg(windows)]
        wgpu::Backend::Dx12 => of_dx12(device),
        #[cfg(target_os = "macos")]
        wgpu::Backend::Metal => of_metal(device),
        _ => None,
    }
}

/// The budget of the largest heap of the card's own memory.
#[cfg(any(target_os = "linux", windows))]
fn of_vulkan(device: &wgpu::Device) -> Option<Budget> {
    use ash::vk;

    // SAFETY: the handles are only read, and only while `device` keeps them alive.
    let hal = unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let instance = hal.shared_instance();
    let extensions = hal.enabled_device_extensions();
    if instance.instance_api_version() < vk::API_VERSION_1_1
        || !extensions.contains(&ash::ext::memory_budget::NAME)
    {
        return None;
    }
    let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budgets);
    // SAFETY: Vulkan 1.1 has this call, and the extension allows the structure in its chain.
    unsafe {
        instance
            .raw_instance()
            .get_physical_device_memory_properties2(hal.raw_physical_device(), &mut properties);
    }
    let memory = properties.memory_properties;
    let heaps = memory.memory_heaps_as_slice().iter().enumerate();
    let (index, heap) = heaps
        .filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL))
        .max_by_key(|(_, heap)| heap.size)?;
    Some(Budget {
        free: budgets.heap_budget[index].saturating_sub(budgets.heap_usage[index]),
        total: heap.size,
    })
}

#[cfg(windows)]
fn of_dx12(device: &wgpu::Device) -> Option<Budget> {
    use windows::Win32::Graphics::Dxgi;

    let mut local = Dxgi::DXGI_QUERY_VIDEO_MEMORY_INFO::default();
    // SAFETY: the device is only read, and only while `device` keeps it alive. The other objects
    // are our own, and `local` is of the type that the query writes.
    let description = unsafe {
        let hal = device.as_hal::<wgpu::hal::api::Dx12>()?;
        let factory: Dxgi::IDXGIFactory4 = Dxgi::CreateDXGIFactory1().ok()?;
        let identifier = hal.raw_device().GetAdapterLuid();
        let adapter: Dxgi::IDXGIAdapter3 = factory.EnumAdapterByLuid(identifier).ok()?;
        adapter
            .QueryVideoMemoryInfo(0, Dxgi::DXGI_MEMORY_SEGMENT_GROUP_LOCAL, &raw mut local)
            .ok()?;
        adapter.GetDesc1().ok()?
    };
    Some(Budget {
        free: local.Budget.saturating_sub(local.CurrentUsage),
        total: local.Budget.max(description.DedicatedVideoMemory as u64),
    })
}

/// Metal does not tell what other programs hold. On unified memory that shows in the host's free
/// memory instead, which a plan must also fit.
#[cfg(target_os = "macos")]
fn of_metal(device: &wgpu::Device) -> Option<Budget> {
    use objc2_metal::MTLDevice;

    // SAFETY: the device is only read, and only while `device` keeps it alive.
    let hal = unsafe { device.as_hal::<wgpu::hal::api::Metal>() }?;
    let total = hal.raw_device().recommendedMaxWorkingSetSize();
    Some(Budget {
        free: total.saturating_sub(hal.raw_device().currentAllocatedSize() as u64),
        total,
    })
}
