// How every entry point shows the host that it ran.
// Each declares a uniform `job` with a `ticket`, and a storage buffer `report` with a `receipt`.

struct Ticket {
    // A number that no other dispatch has.
    number: u32,
    // The number of items, and the probe: the item whose result goes into the receipt.
    count: u32,
    probe: u32,
    // The workgroups that the host dispatched.
    workgroups: u32,
}

struct Receipt {
    // In a sponge, the input of the probe's last permutation.
    before: State,
    // The probe's hash.
    after: array<vec2<u32>, 5>,
    // In a batch's pass, the words that were read back from the output after the probe's store.
    stored: array<vec2<u32>, 5>,
    ticket_number: u32,
    workgroups_run: atomic<u32>,
}

// Counts the workgroup, and writes the ticket's number. Every thread calls this last.
fn sign_receipt(at: Invocation) {
    if at.thread == 0u {
        atomicAdd(&report.receipt.workgroups_run, 1u);
        if item_of(at) == 0u {
            report.receipt.ticket_number = job.ticket.number;
        }
    }
}
