//! What the machine can tell of itself.

mod gpus;

use std::{env, fs, io, thread};

use sysinfo::System;

use self::gpus::Gpu;
use super::Labels;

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
    match gpus::find() {
        Ok(gpus) => machine.add_gpus(&gpus),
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
    fn add_gpus(&mut self, gpus: &[Gpu]) {
        let Some(first) = gpus.first() else { return };
        self.resources.insert("gpu".into(), gpus.len().to_string());
        let mut label_if_shared = |key: &str, value: fn(&Gpu) -> &str| {
            if gpus.iter().all(|gpu| value(gpu) == value(first)) {
                self.label(key, value(first));
            }
        };
        label_if_shared("gpu.product", |gpu| &gpu.product);
        label_if_shared("gpu.model", |gpu| &gpu.model);
        label_if_shared("gpu.memory", |gpu| &gpu.memory);
        label_if_shared("gpu.driver", |gpu| &gpu.driver);
        if gpus.iter().any(|gpu| gpu.is_mig) {
            self.label("gpu.mig", "true");
        }
        for (index, gpu) in gpus.iter().enumerate() {
            self.label(&format!("gpu.device.{index}"), &gpu.uuid);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Machine, gpus};

    fn labels(fill: impl FnOnce(&mut Machine)) -> String {
        let mut machine = Machine::default();
        fill(&mut machine);
        Vec::from_iter(
            machine.resources.iter().chain(&machine.labels).map(|(key, it)| format!("{key}={it}")),
        )
        .join("; ")
    }

    const A100: &str = "NVIDIA A100-SXM4-80GB, 81920, 535.104.05\n";

    fn gpu_labels(table: &str, mig_modes: &str, listing: &str) -> String {
        labels(|it| it.add_gpus(&gpus::parse(table, mig_modes, listing).unwrap()))
    }

    #[test]
    fn gpus_get_the_labels_that_they_share() {
        assert_eq!(
            gpu_labels(&A100.repeat(2), "Disabled\nDisabled\n", ""),
            "gpu=2; gpu.driver=535.104.05; gpu.memory=81920Mi; gpu.model=A100; gpu.product=NVIDIA A100-SXM4-80GB"
        );
        assert_eq!(
            gpu_labels(&format!("{A100}Tesla T4, [N/A], 535.104.05"), "", ""),
            "gpu=2; gpu.driver=535.104.05"
        );
    }

    #[test]
    fn each_mig_device_is_a_gpu_that_does_not_pass_for_its_card() {
        let listing = "\
GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-a)
  MIG 3g.40gb     Device  0: (UUID: MIG-b)
  MIG 3g.40gb     Device  1: (UUID: MIG-GPU-a/2/0)
";
        assert_eq!(
            gpu_labels(A100, "Enabled\n", listing),
            "gpu=2; gpu.device.0=MIG-b; gpu.device.1=MIG-GPU-a/2/0; gpu.driver=535.104.05; gpu.mig=true; \
             gpu.model=A100-MIG-3g.40gb; gpu.product=NVIDIA A100-SXM4-80GB MIG 3g.40gb"
        );
    }

    #[test]
    fn a_card_in_mig_mode_without_devices_is_no_gpu() {
        let listing = "\
GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-a)
GPU 1: NVIDIA A100-SXM4-80GB (UUID: GPU-b)
  MIG 1c.3g.40gb  Device  0: (UUID: MIG-c)
GPU 2: NVIDIA A100-SXM4-80GB (UUID: GPU-d)
";
        assert_eq!(
            gpu_labels(&A100.repeat(3), "Enabled\nEnabled\nDisabled\n", listing),
            "gpu=2; gpu.device.0=MIG-c; gpu.device.1=GPU-d; gpu.driver=535.104.05; gpu.mig=true"
        );
    }

    #[test]
    fn a_listing_that_cannot_be_read_is_not_guessed_at() {
        for listing in ["", "GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.10gb Device 0:"] {
            assert!(gpus::parse(A100, "Enabled\n", listing).is_err());
        }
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
