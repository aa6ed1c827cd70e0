//! The store on a real folder, and the clerk on a disk that is made to fail.

use super::disk::ListedFile;
use super::*;
use crate::miner::block::{AllowedEdits, Edit, Form, Origin, Solution};
use crate::miner::runtime::{Runtime, SystemRuntime};
use crate::miner::timers::Timers;
use crate::miner::{Event, Fate};
use crate::neptune::Template;
use crate::neptune::network::Network;
use std::fs::{self, File};
use std::num::NonZeroU128;
use std::sync::mpsc;
use std::time::SystemTime;
use tempfile::TempDir;

const LATER_FORMAT: &str = "\u{feff}{\"version\":2}";

fn store() -> (TempDir, Store) {
    store_on(SystemDisk::default())
}

fn store_on(disk: impl Disk + 'static) -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(Arc::new(disk), folder.path());
    (folder, store)
}

/// A proposal that any proof of work solves.
fn proposal(form: Form, body: &str) -> Arc<Proposal> {
    let origin = Origin {
        source: Some("source".into()),
        network: Network::RegTest,
        height: 2,
    };
    let template = Template::example().with_difficulty(NonZeroU128::MIN);
    let body = json::parse(body).unwrap();
    Arc::new(Proposal::new(
        origin,
        template,
        form,
        body,
        AllowedEdits::None,
    ))
}

/// A found block and its parcel. The hash is the same whatever the form and the body.
fn block(form: Form, body: &str) -> (FoundBlock, Parcel) {
    let proposal = proposal(form, body);
    let pow = proposal.template.pow(Digest::ZERO, Digest::ZERO);
    let solution = Solution::check(proposal.apply(Edit::None).unwrap(), pow).unwrap();
    let parcel = solution.seal(proposal.body.as_ref().unwrap()).unwrap();
    (FoundBlock::new(&solution, None, 7), parcel)
}

fn names(store: &Store, folder: &str) -> Vec<String> {
    let files = store.disk.list(&store.root.join(folder)).unwrap();
    let name = |file: ListedFile| file.path.file_name().unwrap().to_str().unwrap().to_owned();
    let mut names = Vec::from_iter(files.into_iter().map(name));
    names.sort();
    names
}

/// The real disk, but a call fails if the function returns an error for the call's name and path.
struct FussyDisk(fn(&str, &Path) -> Option<ErrorKind>);

impl FussyDisk {
    fn check(&self, call: &str, path: &Path) -> io::Result<SystemDisk> {
        self.0(call, path).map_or(Ok(SystemDisk::default()), |kind| Err(kind.into()))
    }
}

impl Disk for FussyDisk {
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>> {
        self.check("list", folder)?.list(folder)
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.check("size", path)?.size(path)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.check("read", path)?.read(path)
    }

    fn write(&self, path: &Path, content: &[u8], survives: Survives) -> io::Result<()> {
        self.check("write", path)?.write(path, content, survives)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.check("sync", path)?.sync(path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.check("remove", path)?.remove(path)
    }
}

#[test]
fn every_file_of_late_0_1_0_is_written_again_to_the_byte() {
    let store = Store::new(
        Arc::new(SystemDisk::default()),
        test_support::STATE_1.as_ref(),
    );
    let text = |folder: &str| {
        let name = names(&store, folder).pop().unwrap();
        (fs::read(store.root.join(folder).join(&name)).unwrap(), name)
    };
    let mut skipped = Skipped::default();
    let block = store.unsettled_blocks(&mut skipped).pop().unwrap();
    let parcel = &block.parcels[0];
    assert_eq!(to_json(&RecordFile::new(&block.record)), text(RECORDS).0);
    assert_eq!(
        to_json(&ParcelFile::new(&block.record, parcel)),
        text(PARCELS).0
    );
    assert!(store.parcel_path(parcel).ends_with(text(PARCELS).1));
    let proposal = store.proposals(&mut skipped).pop().unwrap();
    assert_eq!(to_json(&ProposalFile::new(&proposal)), text(PROPOSALS).0);
}

#[test]
fn each_way_to_send_a_block_has_a_file_and_all_go_together() {
    let (_folder, store) = store();
    let ways = [
        (Form::Ticket, "1"),
        (Form::Ticket, "2"),
        (Form::JsonRpc, "3"),
    ];
    for (form, body) in ways {
        let (record, parcel) = block(form, body);
        store.save_parcel(&record, &parcel).unwrap();
    }
    let [found] = &store.unsettled_blocks(&mut Skipped::default())[..] else {
        panic!("it is one block");
    };
    assert_eq!(found.parcels.len(), 3);
    store.drop_parcels(Digest::ZERO).unwrap();
    assert_eq!(names(&store, PARCELS).len(), 3);
    store.drop_parcels(found.record.hash).unwrap();
    assert_eq!(names(&store, PARCELS), [""; 0]);
}

#[test]
fn a_settled_block_is_taken_up_only_to_drop_its_parcel() {
    let (_folder, store) = store();
    let (mut record, parcel) = block(Form::Tarpc, "1");
    let unsettled = || store.unsettled_blocks(&mut Skipped::default()).len();
    store.save_record(&record).unwrap();
    assert_eq!(unsettled(), 1);
    record.is_settled = true;
    store.save_record(&record).unwrap();
    assert_eq!(unsettled(), 0);
    store.save_parcel(&record, &parcel).unwrap();
    assert_eq!(unsettled(), 1);
}

#[test]
fn a_second_writer_keeps_the_rigs_name_and_a_fate_that_it_lacks() {
    let (_folder, store) = store();
    let write = |rig: &str, fate| {
        let (mut record, _) = block(Form::Tarpc, "1");
        record.rig = Some(rig.to_owned());
        record.fate = fate;
        store.save_record(&record).unwrap();
        let record = store.history(&mut Skipped::default()).unwrap().remove(0);
        (record.rig.unwrap(), record.fate)
    };
    write("rig", Some(Fate::Accepted));
    assert_eq!(write("relay", None), ("rig".into(), Some(Fate::Accepted)));
    assert_eq!(write("relay", Some(Fate::Orphaned)).1, Some(Fate::Orphaned));
}

#[test]
fn a_later_format_is_left_alone_and_a_torn_file_is_replaced() {
    for (content, is_kept) in [
        (LATER_FORMAT.as_bytes(), true),
        (b"{\"vers", false),
        (b"\xff", false),
    ] {
        let (_folder, store) = store();
        let (record, parcel) = block(Form::Tarpc, "1");
        let proposal = proposal(Form::Tarpc, "1");
        let [description, _] = store.proposal_paths(proposal.id);
        let paths = [
            store.path(RECORDS, record.hash, "json"),
            store.parcel_path(&parcel),
            description,
        ];
        let are_as_they_were = || {
            paths
                .each_ref()
                .map(|it| fs::read(it).is_ok_and(|it| it == content))
        };
        for path in &paths {
            store.write(path, content, Survives::Crash).unwrap();
        }
        let mut skipped = Skipped::default();
        assert!(store.unsettled_blocks(&mut skipped).is_empty());
        assert!(skipped.warnings.len() == 2 && skipped.failure.is_none());

        store.save_record(&record).unwrap();
        store.save_parcel(&record, &parcel).unwrap();
        store.save_proposal(&proposal).unwrap();
        assert_eq!(are_as_they_were(), [is_kept; 3]);
        store.drop_parcels(record.hash).unwrap();
        store.drop_proposal(proposal.id).unwrap();
        assert_eq!(are_as_they_were(), [is_kept; 3]);
    }
}

#[test]
fn only_old_leavings_of_a_crash_are_cleared() {
    let (_folder, store) = store();
    let long_ago = SystemTime::now() - 2 * ABANDONED;
    for name in [
        "new.block",
        "new.tmp",
        "old.block",
        "old.tmp",
        "old.txt",
        "pair.block",
        "pair.json",
    ] {
        let path = store.root.join(PROPOSALS).join(name);
        store.write(&path, b"", Survives::Crash).unwrap();
        if !name.starts_with("new") {
            let file = File::options().write(true).open(path).unwrap();
            file.set_modified(long_ago).unwrap();
        }
    }
    store.proposals(&mut Skipped::default());
    let left = ["new.block", "new.tmp", "old.txt", "pair.block", "pair.json"];
    assert_eq!(names(&store, PROPOSALS), left);
}

#[test]
fn a_parcel_takes_the_reserved_space_on_a_full_disk() {
    // The disk is full for as long as the reserve exists.
    let (_folder, store) = store_on(FussyDisk(|call, path| {
        let is_full = path.ancestors().any(|it| it.join(RESERVE).exists());
        (call == "write" && is_full).then_some(ErrorKind::StorageFull)
    }));
    let (record, parcel) = block(Form::Tarpc, &"1".repeat(60_000));
    store.reserve(60_000).unwrap();
    let reserved = fs::metadata(store.root.join(RESERVE)).unwrap().len();
    assert!(store.reserve(60_001).is_ok() && store.reserve(reserved).is_err());
    assert!(store.probe().is_err() && store.save_record(&record).is_err());

    store.save_parcel(&record, &parcel).unwrap();
    let taken = store.disk.size(&store.parcel_path(&parcel)).unwrap();
    assert!((taken..3 * taken).contains(&reserved));
    store.probe().unwrap();
    assert_eq!(names(&store, PARCELS).len(), 1);
}

#[test]
fn a_read_that_may_work_later_is_a_failure_and_costs_no_other_file() {
    let (folder, store) = store_on(FussyDisk(|call, path| match call {
        "read" if path.ends_with("gone.json") => Some(ErrorKind::NotFound),
        "read" if path.ends_with("busy.json") => Some(ErrorKind::ResourceBusy),
        "list" if path.ends_with(PROPOSALS) => Some(ErrorKind::ResourceBusy),
        _ => None,
    }));
    store.save_record(&block(Form::Tarpc, "1").0).unwrap();
    for (name, is_failure) in [("gone.json", false), ("busy.json", true)] {
        fs::write(folder.path().join(RECORDS).join(name), "").unwrap();
        let mut skipped = Skipped::default();
        assert_eq!(store.unsettled_blocks(&mut skipped).len(), 1);
        assert!(skipped.warnings.is_empty() && skipped.failure.is_some() == is_failure);
    }
    let mut skipped = Skipped::default();
    assert!(store.proposals(&mut skipped).is_empty() && skipped.failure.is_some());
    assert!(store.read(&folder.path().join("busy.json")).is_err());
}

/// A clerk whose outcomes and clock are in the test's hands.
struct ClerkUnderTest {
    clerk: Clerk,
    outcomes: mpsc::Receiver<ChoreOutcome>,
    events: Vec<Event>,
    _folder: TempDir,
}

impl ClerkUnderTest {
    fn new(disk: FussyDisk) -> Self {
        let (_folder, store) = store_on(disk);
        let runtime: Arc<dyn Runtime> = Arc::new(SystemRuntime::new());
        let (sender, outcomes) = mpsc::channel();
        let report = move |outcome| drop(sender.send(outcome));
        Self {
            clerk: Clerk::start(store, &runtime, Timers::default(), report).unwrap(),
            outcomes,
            events: Vec::new(),
            _folder,
        }
    }

    fn tend(&mut self, millis: u64) {
        self.clerk
            .tend(Duration::from_millis(millis), &mut self.events);
    }

    fn do_one(&mut self, millis: u64) {
        self.tend(millis);
        let outcome = self
            .outcomes
            .recv_timeout(Duration::from_secs(240))
            .unwrap();
        self.clerk
            .hear(outcome, Duration::from_millis(millis), &mut self.events);
    }

    fn said(&mut self) -> String {
        format!("{:?}", std::mem::take(&mut self.events))
    }
}

#[test]
fn a_parcel_goes_before_older_chores_and_a_failure_waits_behind_new_ones() {
    let mut it = ClerkUnderTest::new(FussyDisk(|call, path| {
        (call == "write" && path.ends_with("probe.tmp")).then_some(ErrorKind::StorageFull)
    }));
    let (record, parcel) = block(Form::Tarpc, "1");
    let subjects = [
        Subject::Parcels(record.hash),
        Subject::Record(record.hash),
        Subject::Probe,
    ];
    let open = |it: &ClerkUnderTest| subjects.map(|subject| it.clerk.has_open(subject));
    it.clerk.add(Chore::Probe);
    it.do_one(0);
    assert!(it.said().contains("cannot write") && !it.clerk.has_untried());
    assert!(!it.clerk.expects_soon(Subject::Probe, Duration::ZERO));

    it.clerk.add(Chore::SaveRecord(record.clone()));
    it.clerk.add(Chore::SaveParcel(record, Arc::new(parcel)));
    it.do_one(5000);
    assert_eq!(open(&it), [false, true, true]);
    it.do_one(5000);
    assert_eq!(open(&it), [false, false, true]);

    // The probe is tried only once a second, with no further warning. Had it started at 5999 ms,
    // its lane would seem hung at 99 s.
    it.do_one(5000);
    it.tend(5999);
    it.clerk.add(Chore::SaveRecord(block(Form::Tarpc, "1").0));
    assert!(it.clerk.expects_soon(subjects[1], Duration::from_secs(99)));
    assert_eq!(it.said(), "[]");
}

#[test]
fn a_chore_that_hangs_is_not_waited_for_and_is_warned_of_until_it_ends() {
    let mut it = ClerkUnderTest::new(FussyDisk(|_, _| None));
    it.clerk.add(Chore::Probe);
    it.tend(1000);
    let expects = |it: &ClerkUnderTest, millis| {
        it.clerk
            .expects_soon(Subject::Probe, Duration::from_millis(millis))
    };
    assert!(expects(&it, 1399) && !expects(&it, 1400));
    it.tend(2999);
    assert_eq!(it.said(), "[]");
    it.tend(3000);
    assert!(it.said().contains("does not answer"));
    it.do_one(3000);
    it.tend(3000);
    assert!(it.said().contains("works again"));
}

#[test]
fn a_backlog_is_bounded_but_loses_no_parcel() {
    let mut it = ClerkUnderTest::new(FussyDisk(|_, _| None));
    let (record, parcel) = block(Form::Tarpc, "1");
    it.clerk
        .add(Chore::SaveParcel(record.clone(), Arc::new(parcel)));
    let hash = |number| Digest([crate::Element::new(number); 5]);
    for number in 0..4096 {
        it.clerk.add(Chore::DropParcels(hash(number)));
    }
    let open =
        [record.hash, hash(0), hash(1)].map(|hash| it.clerk.has_open(Subject::Parcels(hash)));
    assert_eq!(open, [true, false, true]);
}

#[test]
fn a_lane_that_is_stuck_holds_up_no_other() {
    let subjects = [Subject::Probe, Subject::Reserve, Subject::EarlierBlocks];
    let chores = [Chore::Probe, Chore::Reserve(0), Chore::ReadBlocks];
    for stuck in 0..chores.len() {
        let mut it = ClerkUnderTest::new(FussyDisk(|_, _| None));
        it.clerk.add(chores[stuck].clone());
        it.tend(0);
        for chore in &chores {
            it.clerk.add(chore.clone());
        }
        let expected =
            subjects.map(|subject| it.clerk.expects_soon(subject, Duration::from_secs(9)));
        assert_eq!(expected, std::array::from_fn(|lane| lane != stuck));
        assert!(it.clerk.has_untried());
    }
}

/// The name and the bytes are those of format 1, which later versions must go on reading.
#[test]
fn a_proofs_file_keeps_its_form_and_is_never_read_damaged() {
    use crate::miner::block::FurtherProof;
    let (_folder, store) = store();
    let proof = FurtherProof::from_values([0]).unwrap();
    // The recorded block has this one-word proof, and the node gave this digest for it.
    assert!(test_support::FULL_PUZZLE.contains(&format!(r#""kernel":["{}"]"#, proof.digest)));
    let proof = FurtherProof::from_values([1, 1 << 63]).unwrap();
    let file_name = format!("testnet-1.77.00000000000000ff.{}.proof", proof.digest);
    let bytes = [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80];
    let path = store.root.join("proofs").join(&file_name);
    store.write(&path, &bytes, Survives::Crash).unwrap();
    store
        .write(&path.with_extension("txt"), &[], Survives::Crash)
        .unwrap();

    let [name] = store.proof_names().unwrap()[..] else {
        panic!("it has one proof");
    };
    assert_eq!(
        (name.block.network, name.block.height),
        (Network::Testnet(1), 77)
    );
    assert_eq!(store.proof(name).unwrap().unwrap().words, proof.words);
    for damaged in [&bytes[..15], &[0xff; 16], &[]] {
        fs::write(&path, damaged).unwrap();
        assert!(store.proof(name).unwrap().is_none());
    }
    store.save_proof(name, &proof.words.unwrap()).unwrap();
    assert_eq!(fs::read(&path).unwrap(), bytes);
    store.drop_proof(name).unwrap();
    assert!(!path.exists() && store.proof(name).unwrap().is_none());
}
