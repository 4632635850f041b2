//! `heddle policy eval` and `bench`.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use heddle_core::policy::Budget;
use heddle_harness::Cost;
use heddle_sandbox::{Component, LoadError, Policy};
use heddle_scenario::calls::{Case, answer_json};
use heddle_scenario::{Diagnostic, printable};
use heddle_wire::text;
use serde_json::{Value, json};

use super::{Setup, compile};
use crate::output::{self, size};
use crate::{Failure, Format};

/// As for a file.
const MAX_INPUT: u64 = 256 << 20;

#[derive(clap::Args)]
pub(crate) struct Eval {
    /// A component's file, a project's folder, builtin:NAME or oci://HOST/NAME:TAG.
    policy: PathBuf,
    /// One call, as in a test file or a recording. The default is standard input.
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    input: PathBuf,
    #[command(flatten)]
    setup: Setup,
}

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// A component's file, a project's folder, builtin:NAME or oci://HOST/NAME:TAG.
    policy: PathBuf,
    /// Measure this call, as in a test file or a recording, and not the standard ones.
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Leave out the load times, which cost a whole compilation.
    #[arg(long)]
    calls_only: bool,
    #[command(flatten)]
    setup: Setup,
}

fn read_call(path: &Path, component: &Component) -> Result<Case, Diagnostic> {
    let case = if path == Path::new("-") {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Diagnostic::new(format!("cannot read the input: {cause}"))
        };
        let mut bytes = Vec::new();
        io::stdin().take(MAX_INPUT).read_to_end(&mut bytes).map_err(|it| unreadable(&it))?;
        Case::parse(Path::new("input"), &text::decode(&bytes).map_err(|it| unreadable(&it))?)?
    } else {
        Case::load_one(path)?
    };
    case.check_kind(component.facts().kind).map(|()| case)
}

fn load(component: &Component, setup: &Setup, case: Option<&Case>) -> Result<Policy, LoadError> {
    let config =
        setup.config.as_deref().or(case.and_then(|it| it.config.as_deref())).unwrap_or("{}");
    component.load(config, setup.budget(case.map_or(Budget::default(), |it| it.budget)))
}

pub(super) fn eval(
    Eval { policy, input, setup }: &Eval,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let component = compile(&mut crate::sandbox::start()?, policy)?;
    let case = read_call(input, &component)?;
    let (answer, log, flaw) = match (load(&component, setup, Some(&case)), &case.question) {
        (Ok(policy), Some(question)) => {
            let call = policy.ask(question);
            let flaw = heddle_harness::flaw(&policy, question, &call).map(|it| it.message);
            (answer_json(question, &call.answer), call.log, flaw)
        }
        (Ok(_), None) => (json!({"refused": null}), Vec::new(), None),
        (Err(LoadError::Config(words)), None) => {
            (json!({"refused": words}), Vec::new(), Some("it refuses the config".into()))
        }
        (Err(ref error @ LoadError::Fault { ref cause, ref log, .. }), _) => {
            (json!({"fault": cause}), log.clone(), Some(error.to_string()))
        }
        (Err(error), _) => return Err(Diagnostic::new(error).into()),
    };
    log.iter().for_each(|line| _ = writeln!(io::stderr(), "{}", printable(line)));
    let printed = output::json(out, &answer);
    flaw.map_or(Ok(printed?), |flaw| Err(Failure::Unexpected(vec![Diagnostic::new(flaw)])))
}

/// From its bytes to a linked component: with an empty cache, and again with a full one.
fn load_times(policy: &Path) -> Result<(Component, [Duration; 2]), Diagnostic> {
    let no_cache = |error| Diagnostic::new(format!("cannot make a cache to measure with: {error}"));
    let folder = tempfile::tempdir().map_err(no_cache)?;
    let artifact = super::fetch(policy)?;
    let load = || {
        let mut sandbox = crate::sandbox::without_cache()?;
        sandbox.use_cache(folder.path().join("cache")).map_err(no_cache)?;
        let start = Instant::now();
        let component = super::compile_fetched(&mut sandbox, policy, &artifact);
        component.map(|component| (component, start.elapsed()))
    };
    let ((_, cold), (component, cached)) = (load()?, load()?);
    Ok((component, [cold, cached]))
}

pub(super) fn bench(
    arguments: &Bench,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let Bench { policy: name, input, calls_only, setup } = arguments;
    let (component, load_times) = match calls_only {
        true => (compile(&mut crate::sandbox::start()?, name)?, None),
        false => load_times(name).map(|(component, times)| (component, Some(times)))?,
    };
    let case = input.as_deref().map(|path| read_call(path, &component)).transpose()?;
    let policy = load(&component, setup, case.as_ref()).map_err(Diagnostic::new)?;
    let inputs = match &case {
        Some(Case { question: Some(question), .. }) => vec![("as given", question.clone())],
        Some(case) => {
            return Err(case.blame("validate", "`validate` runs once, and is not measured").into());
        }
        None => heddle_harness::standard_inputs(&policy),
    };
    let costs = Vec::from_iter(
        inputs.iter().map(|(name, it)| (it.call(), *name, heddle_harness::cost(&policy, it))),
    );
    let printed = match format {
        Format::Text => print_costs(&policy, load_times, &costs, out),
        Format::Json => output::json(out, &costs_json(&policy, load_times, &costs)),
    };
    let faults = costs.iter().filter_map(|(call, input, cost)| {
        Some(format!("`{call}` faults on {input}: {}", cost.fault.as_ref()?))
    });
    let faults = Vec::from_iter(faults.map(Diagnostic::new));
    if faults.is_empty() { Ok(printed?) } else { Err(Failure::Unexpected(faults)) }
}

fn print_costs(
    policy: &Policy,
    load_times: Option<[Duration; 2]>,
    costs: &[(&str, &str, Cost)],
    out: &mut impl Write,
) -> io::Result<()> {
    let (facts, budget) = (policy.facts(), policy.budget());
    write!(out, "A {} policy of {}.", facts.kind, size(facts.size as u64))?;
    if let Some([cold, cached]) = load_times {
        write!(out, " It loads in {cold:.1?} cold, and in {cached:.1?} from the cache.")?;
    }
    writeln!(out, "\nA call may use {} fuel and {}.\n", budget.fuel, size(budget.memory))?;
    let share = |used: u64, budget: u64| format!("{:.1}%", 100.0 * used as f64 / budget as f64);
    let rows = costs.iter().map(|(call, input, Cost { time, fuel, memory, .. })| {
        let (time, fuel_share, memory_share) =
            (format!("{time:.1?}"), share(*fuel, budget.fuel), share(*memory, budget.memory));
        vec![
            call.to_string(),
            input.to_string(),
            time,
            fuel.to_string(),
            fuel_share,
            size(*memory),
            memory_share,
        ]
    });
    output::table(
        out,
        &["call", "input", "median time", "fuel", "of budget", "memory", "of budget"],
        2,
        rows,
    )
}

fn costs_json(
    policy: &Policy,
    load_times: Option<[Duration; 2]>,
    costs: &[(&str, &str, Cost)],
) -> Value {
    let calls = costs.iter().map(|(call, input, Cost { time, calls, fuel, memory, fault, .. })| {
        json!({
            "call": call,
            "input": input,
            "time": time.as_secs_f64(),
            "samples": calls,
            "fuel": fuel,
            "memory": memory,
            "fault": fault,
        })
    });
    json!({
        "size": policy.facts().size,
        "load": load_times.map(|[cold, cached]| json!({"cold": cold.as_secs_f64(), "cached": cached.as_secs_f64()})),
        "budget": {"fuel": policy.budget().fuel, "memory": policy.budget().memory},
        "calls": calls.collect::<Value>(),
    })
}
