//! What must hold at the end of a history.

use crate::miner::Fate;
use crate::miner::policy::SETTLED_DEPTH;
use crate::miner::simulation::World;
use crate::miner::simulation::machine::Endpoint;

impl World {
    /// Invariant 4, at the end, when every node has had the best chain for a while.
    pub(in crate::miner::simulation) fn check_the_end(&self) {
        for (index, machine) in self.machines.iter().enumerate() {
            let process = machine.process.as_ref();
            let log = &process.expect("it has been started again").log;
            assert!(log.stopping_since.is_none(), "machine {index} never stops");
            if let Some(disk) = self.disk_of(index) {
                let files = disk.files_at("state/unsent/").map(|(path, _)| path);
                let parcels = Vec::from_iter(files.filter(|path| path.ends_with(".json")));
                assert!(
                    parcels.is_empty(),
                    "machine {index} keeps parcels that no node can take: {parcels:?}"
                );
                for (path, _) in disk.files_at("state/proofs/") {
                    let height: u64 = path.split('.').nth(1).unwrap().parse().unwrap();
                    let is_live = height >= self.network.highest;
                    assert!(is_live, "machine {index} keeps a buried proof");
                }
                let proposals = disk
                    .files_at("state/proposals/")
                    .filter(|it| it.0.ends_with(".json"));
                for (_, file) in proposals {
                    let file: serde_json::Value = serde_json::from_slice(&file.content).unwrap();
                    let is_live = file["proposal"]["height"].as_u64() >= Some(self.network.highest);
                    assert!(is_live, "machine {index} keeps a buried proposal");
                }
            }
            if self.can_learn_every_fate(index) {
                self.check_fates(index);
            }
        }
    }

    /// Whether every node behind this machine has an archive, and behind any that shares its disk.
    fn can_learn_every_fate(&self, index: usize) -> bool {
        let disk = self.machines[index].disk;
        let shares_disk =
            |other: usize| other == index || disk.is_some() && self.machines[other].disk == disk;
        let machines = (0..self.machines.len()).filter(|&other| shares_disk(other));
        let mut paths = machines.flat_map(|other| &self.machines[other].paths);
        paths.all(|path| {
            let mut nodes = self.network.nodes.iter().enumerate();
            nodes.all(|(node, it)| {
                it.has_archive || !self.leads_to(path.endpoint, Endpoint::Node(node))
            })
        })
    }

    fn check_fates(&self, machine: usize) {
        let blocks = &self.network.blocks;
        let told = &self.machines[machine].process.as_ref().unwrap().log.fates;
        for (block, model) in blocks.all.iter().enumerate() {
            let is_on_chain = blocks.ancestor(self.network.best, model.height) == Some(block);
            let is_deep = self.network.highest >= model.height + SETTLED_DEPTH;
            // The stated limit: a reorganisation this deep is not noticed.
            if self.network.highest_fork >= model.height + SETTLED_DEPTH {
                continue;
            }
            let record = self.record(machine, block);
            let is_record_true = record.as_ref().is_none_or(|record| {
                record["fate"].is_string()
                    && (record["fate"] == "accepted") == is_on_chain
                    && record["is_settled"] == is_deep
            });
            let told = told.get(&block);
            let is_told_true = told.is_none_or(|fate| (*fate == Fate::Accepted) == is_on_chain);
            assert!(
                is_record_true && is_told_true,
                "invariant 4: machine {machine} ends with block {block} as {told:?} and {record:?}"
            );
        }
    }
}
