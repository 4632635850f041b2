//! What the machine can tell of itself.

use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, thread};

use sysinfo::System;

use super::{Labels, command};

/// The CPU flags that work is placed by, as Linux names them. A CPU has some 200 in all.
const FLAGS: &str = "aes amx_bf16 amx_int8 amx_tile asimd avx avx2 avx512_bf16 avx512_vnni avx512bw avx512f avx512vl \
                     bf16 bmi2 fma i8mm sev sev_snp sgx sha_ni smx sse4_2 sve sve2 svm vmx";

#[derive(Default)]
pub(super) struct Machine {
    pub(super) resources: Labels,
    pub(super) labels: Labels,
}

pub(super) fn host_name() -> String {
    System::host_name().unwrap_or_else(|_| "localhost".into())
}

pub(super) fn machine() -> Machine {
    let mut machine = Machine::default();
    match System::new() {
        Ok(mut system) => {
            system.refresh_memory();
            let limit = system.cgroup_limits().map_or(u64::MAX, |it| it.total_memory);
            machine
                .resources
                .insert("memory".into(), format!("{}Mi", limit.min(system.total_memory()) >> 20));
        }
        Err(error) => tracing::warn!("no memory is reported: {error}"),
    }
    machine
        .resources
        .insert("cpu".into(), thread::available_parallelism().map_or(1, usize::from).to_string());
    machine.label("address", &host_name());
    machine.label("arch", env::consts::ARCH);
    machine.label("os", env::consts::OS);
    let kernel = System::kernel_version().unwrap_or_default();
    machine.label("kernel.release", &kernel);
    // Without the distribution's suffix it can be compared as a version.
    machine.label(
        "kernel",
        kernel.split(|c: char| c != '.' && !c.is_ascii_digit()).next().unwrap_or_default(),
    );
    machine.add_cpu(&fs::read_to_string("/proc/cpuinfo").unwrap_or_default());
    let query = ["--query-gpu=name,memory.total,driver_version", "--format=csv,noheader,nounits"];
    match command::output(Command::new("nvidia-smi").args(query), Duration::from_secs(60)) {
        Ok(table) => machine.add_gpus(&table),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => tracing::warn!("no GPU is reported, since nvidia-smi fails: {error}"),
    }
    machine
}

impl Machine {
    fn label(&mut self, key: &str, value: &str) {
        self.labels.extend((!value.is_empty()).then(|| (key.into(), value.into())));
    }

    fn add_cpu(&mut self, cpuinfo: &str) {
        let field = |names: &[&str]| {
            let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            fields
                .find(|(name, _)| names.contains(&name.trim()))
                .map_or("", |(_, value)| value.trim())
        };
        self.label("cpu.model", field(&["model name"]));
        for flag in field(&["flags", "Features"])
            .split(' ')
            .filter(|it| FLAGS.split(' ').any(|known| known == *it))
        {
            self.label(&format!("cpu.flag.{flag}"), "true");
        }
    }

    /// A label that the GPUs do not share is left out, since a task may get any of them.
    fn add_gpus(&mut self, table: &str) {
        let rows = table.lines().map(|line| Vec::from_iter(line.split(',').map(str::trim)));
        let rows = Vec::from_iter(rows.filter(|row| row.len() == 3));
        let Some(first) = rows.first() else { return };
        let [name, memory, driver] = [0, 1, 2]
            .map(|at| if rows.iter().all(|row| row[at] == first[at]) { first[at] } else { "" });
        let model = name.trim_start_matches("NVIDIA ").trim_start_matches("Tesla ");
        let short =
            model.split([' ', '-']).next().filter(|it| it.contains(|c: char| c.is_ascii_digit()));
        self.resources.insert("gpu".into(), rows.len().to_string());
        self.label("gpu.product", name);
        self.label("gpu.model", short.unwrap_or(model));
        self.label(
            "gpu.memory",
            &memory.parse::<u64>().map(|it| format!("{it}Mi")).unwrap_or_default(),
        );
        self.label("gpu.driver", driver);
    }
}

#[cfg(test)]
mod tests {
    use super::Machine;

    fn labels(fill: impl FnOnce(&mut Machine)) -> String {
        let mut machine = Machine::default();
        fill(&mut machine);
        Vec::from_iter(
            machine.resources.iter().chain(&machine.labels).map(|(key, it)| format!("{key}={it}")),
        )
        .join("; ")
    }

    #[test]
    fn gpus_get_the_labels_that_they_share() {
        let a100 = "NVIDIA A100-SXM4-80GB, 81920, 535.104.05\n";
        assert_eq!(
            labels(|it| it.add_gpus(&a100.repeat(2))),
            "gpu=2; gpu.driver=535.104.05; gpu.memory=81920Mi; gpu.model=A100; gpu.product=NVIDIA A100-SXM4-80GB"
        );
        assert_eq!(
            labels(|it| it.add_gpus(&format!("{a100}Tesla T4, [N/A], 535.104.05"))),
            "gpu=2; gpu.driver=535.104.05"
        );
    }

    #[test]
    fn flags_are_read_on_both_architectures() {
        assert_eq!(
            labels(|it| it.add_cpu("model name\t: X: 1\nflags\t\t: fpu avx2\n")),
            "cpu.flag.avx2=true; cpu.model=X: 1"
        );
        assert_eq!(labels(|it| it.add_cpu("Features\t: fp sve\n")), "cpu.flag.sve=true");
    }
}
