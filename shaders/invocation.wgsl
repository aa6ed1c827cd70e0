// Which item a thread works on. A dispatch is a rectangle of workgroups, since one side may hold
// only 65,535. It may have more threads than items. The spare threads must still reach every
// barrier.

struct Invocation {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
}

fn item_of(at: Invocation) -> u32 {
    return (at.group.y * at.groups.x + at.group.x) * (WORKGROUP_SIZE / THREADS_PER_HASH) + at.thread / THREADS_PER_HASH;
}

// True for the one thread of each hash that stores its result.
fn leads(at: Invocation) -> bool {
    return at.thread % THREADS_PER_HASH == 0u;
}
