//! The driver's entry points, and the calls that it stands in for.
//!
//! Every `unsafe` here is sound for one reason: the Vulkan loader calls each function with the
//! arguments that Vulkan lays down for its name, and they go to lavapipe's function of that name.

use crate::script::{Fault, Moment, Orders};
use ash::vk;
use libloading::Library;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char};
use std::mem::{transmute, transmute_copy};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};

static ORDERS: LazyLock<Orders> = LazyLock::new(Orders::read);
// SAFETY: the library is a Vulkan driver, which any process may load.
static LAVAPIPE: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new(&ORDERS.real_library) }.unwrap());
/// The addresses of lavapipe's own functions, for those that are replaced.
static ORIGINALS: LazyLock<Mutex<HashMap<CString, usize>>> = LazyLock::new(Mutex::default);

static HAS_DEVICE: AtomicBool = AtomicBool::new(false);
/// Whether the copy that the script names has come since the last submission, or allocation.
static IS_ARMED: AtomicBool = AtomicBool::new(false);
static IS_STALLED: AtomicBool = AtomicBool::new(false);

/// Agrees on a version with the loader.
///
/// # Safety
///
/// Only the loader may call it.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    type Negotiate = unsafe extern "system" fn(*mut u32) -> vk::Result;
    // SAFETY: see the top of the file. The loader unloads a driver between two instances, so this
    // one holds itself in memory, with its counts.
    unsafe {
        let manifest_path = std::env::var("VK_DRIVER_FILES").unwrap();
        let manifest: serde_json::Value =
            serde_json::from_slice(&std::fs::read(manifest_path).unwrap()).unwrap();
        std::mem::forget(Library::new(
            manifest["ICD"]["library_path"].as_str().unwrap(),
        ));
        let name = b"vk_icdNegotiateLoaderICDInterfaceVersion";
        LAVAPIPE.get::<Negotiate>(name).unwrap()(version)
    }
}

/// Finds a function by its name.
///
/// # Safety
///
/// Only the loader may call it.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: see the top of the file.
    unsafe {
        let find = LAVAPIPE.get::<vk::PFN_vkGetInstanceProcAddr>(b"vk_icdGetInstanceProcAddr");
        stand_in(CStr::from_ptr(name), find.unwrap()(instance, name))
    }
}

/// Finds a function of an extension that the loader does not know.
///
/// # Safety
///
/// Only the loader may call it.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let own_name = b"vk_icdGetPhysicalDeviceProcAddr";
    // SAFETY: see the top of the file.
    unsafe {
        let find = LAVAPIPE.get::<vk::PFN_vkGetInstanceProcAddr>(own_name);
        stand_in(CStr::from_ptr(name), find.unwrap()(instance, name))
    }
}

/// Ours for this name if there is one, and else lavapipe's.
fn stand_in(name: &CStr, original: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    let ours = match name.to_str().unwrap().trim_end_matches("KHR") {
        "vkGetDeviceProcAddr" => get_device_proc_addr as *const (),
        "vkCreateDevice" => create_device as *const (),
        "vkGetPhysicalDeviceProperties" => properties as *const (),
        "vkGetPhysicalDeviceProperties2" => properties_2 as *const (),
        "vkGetPhysicalDeviceMemoryProperties2" => memory_properties_2 as *const (),
        "vkAllocateMemory" => allocate_memory as *const (),
        "vkCmdCopyBuffer" => copy_buffer as *const (),
        "vkQueueSubmit" => queue_submit as *const (),
        _ => return original,
    };
    let plain_name = CString::new(name.to_str().unwrap().trim_end_matches("KHR")).unwrap();
    let address = original? as usize;
    ORIGINALS.lock().unwrap().insert(plain_name, address);
    // SAFETY: Vulkan passes every function about as this type, and the caller restores its own.
    Some(unsafe { transmute::<*const (), unsafe extern "system" fn()>(ours) })
}

/// # Safety
///
/// `F` must be the type of the function with this name.
unsafe fn original<F>(name: &CStr) -> F {
    let address = ORIGINALS.lock().unwrap()[name];
    // SAFETY: the caller promises that this is a pointer to such a function.
    unsafe { transmute_copy(&address) }
}

/// Does what the script says for this moment. Returns the call's result, if it is not to go on.
fn strike(moment: Moment) -> Option<vk::Result> {
    match ORDERS.fault_at(moment)? {
        Fault::Hang => loop {
            std::thread::park();
        },
        Fault::Crash => std::process::abort(),
        Fault::Lose => Some(vk::Result::ERROR_DEVICE_LOST),
        Fault::RunOut => Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
        Fault::Stall => {
            IS_STALLED.store(true, SeqCst);
            Some(vk::Result::SUCCESS)
        }
        Fault::Drop | Fault::Crowd => Some(vk::Result::SUCCESS),
    }
}

/// The same for a moment that follows a copy, if the script's is of this kind and the copy has come.
fn strike_after_copy(is_of_kind: fn(&Moment) -> bool) -> Option<vk::Result> {
    let (_, moment) = ORDERS.script.fault.filter(|it| is_of_kind(&it.1))?;
    IS_ARMED.swap(false, SeqCst).then(|| strike(moment))?
}

unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: see the top of the file.
    unsafe {
        let find: vk::PFN_vkGetDeviceProcAddr = original(c"vkGetDeviceProcAddr");
        stand_in(CStr::from_ptr(name), find(device, name))
    }
}

unsafe extern "system" fn create_device(
    card: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    IS_STALLED.store(false, SeqCst);
    HAS_DEVICE.store(true, SeqCst);
    // SAFETY: see the top of the file.
    strike(Moment::Opening).unwrap_or_else(|| unsafe {
        original::<vk::PFN_vkCreateDevice>(c"vkCreateDevice")(card, info, allocator, device)
    })
}

fn disguise(properties: &mut vk::PhysicalDeviceProperties) {
    properties.device_type = if ORDERS.script.is_unified {
        vk::PhysicalDeviceType::INTEGRATED_GPU
    } else {
        vk::PhysicalDeviceType::DISCRETE_GPU
    };
    if let Some(bytes) = ORDERS.script.widest_binding {
        properties.limits.max_storage_buffer_range = bytes;
    }
}

unsafe extern "system" fn properties(
    card: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    // SAFETY: see the top of the file.
    unsafe {
        original::<vk::PFN_vkGetPhysicalDeviceProperties>(c"vkGetPhysicalDeviceProperties")(
            card, out,
        );
        disguise(&mut *out);
    }
}

unsafe extern "system" fn properties_2(
    card: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    // SAFETY: see the top of the file.
    unsafe {
        original::<vk::PFN_vkGetPhysicalDeviceProperties2>(c"vkGetPhysicalDeviceProperties2")(
            card, out,
        );
        disguise(&mut (*out).properties);
    }
}

unsafe extern "system" fn memory_properties_2(
    card: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties2<'_>,
) {
    type Budget<'a> = vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'a>;
    let name = c"vkGetPhysicalDeviceMemoryProperties2";
    // SAFETY: see the top of the file. The budget is the only structure that can follow this one.
    let (memory, budget) = unsafe {
        original::<vk::PFN_vkGetPhysicalDeviceMemoryProperties2>(name)(card, out);
        let budget = (*out).p_next.cast::<Budget<'_>>().as_mut();
        (&mut (*out).memory_properties, budget)
    };
    let Some(budget) = budget.filter(|_| HAS_DEVICE.load(SeqCst)) else {
        return;
    };
    if let Some([free, size]) = ORDERS.script.memory {
        memory.memory_heaps[0].size = size;
        budget.heap_budget[0] = budget.heap_usage[0] + free;
    }
    if strike(Moment::Budget).is_some() {
        budget.heap_budget[0] = budget.heap_usage[0];
    }
}

unsafe extern "system" fn allocate_memory(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    let fault = strike_after_copy(|it| matches!(it, Moment::AllocationAfterCopy(_)));
    // SAFETY: see the top of the file.
    fault.unwrap_or_else(|| unsafe {
        original::<vk::PFN_vkAllocateMemory>(c"vkAllocateMemory")(device, info, allocator, memory)
    })
}

unsafe extern "system" fn copy_buffer(
    commands: vk::CommandBuffer,
    source: vk::Buffer,
    target: vk::Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    // SAFETY: see the top of the file. A copy has at least one region.
    let size = unsafe { (*regions).size };
    if let Some((_, Moment::SubmissionAfterCopy(bytes) | Moment::AllocationAfterCopy(bytes))) =
        ORDERS.script.fault
    {
        IS_ARMED.fetch_or(bytes == size, SeqCst);
    }
    if strike(Moment::Copy(size)).is_none() {
        // SAFETY: see the top of the file.
        unsafe {
            original::<vk::PFN_vkCmdCopyBuffer>(c"vkCmdCopyBuffer")(
                commands, source, target, count, regions,
            );
        }
    }
}

unsafe extern "system" fn queue_submit(
    queue: vk::Queue,
    count: u32,
    submissions: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    if IS_STALLED.load(SeqCst) {
        return vk::Result::SUCCESS;
    }
    let fault = strike_after_copy(|it| matches!(it, Moment::SubmissionAfterCopy(_)));
    // SAFETY: see the top of the file.
    fault.unwrap_or_else(|| unsafe {
        original::<vk::PFN_vkQueueSubmit>(c"vkQueueSubmit")(queue, count, submissions, fence)
    })
}
