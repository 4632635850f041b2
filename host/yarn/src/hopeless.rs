//! Finds the imported queues in which no container could ever run.
//!
//! YARN lets one container overstep a limit, and Heddle does not. So a queue that has worked can stop.

use heddle_core::DEFAULT;
use heddle_scenario::Diagnostic;
use heddle_units::Quantity;
use serde_json::Value;

use crate::Result;
use crate::configuration::Configuration;

/// A queue, after those above it.
struct Line<'a> {
    queues: Vec<(String, &'a Value)>,
    /// The least that a container has of each resource.
    least: [(&'static str, f64); 2],
}

/// `queues` and `template` are the values of a scenario's keys for the top level.
pub(crate) fn warn<'a>(
    conf: &'a Configuration<'a>,
    queues: &Value,
    template: &Value,
) -> Result<Vec<Diagnostic>> {
    let least = |key, default| {
        Ok::<_, Diagnostic>(conf.get(key)?.map_or(Ok(default), |it| it.integer())? as f64)
    };
    let memory = least("yarn.scheduler.minimum-allocation-mb", 1024)? * f64::from(1 << 20);
    let cores = least("yarn.scheduler.minimum-allocation-vcores", 1)?;
    let mut warnings = Vec::new();
    Line { queues: Vec::new(), least: [("memory", memory), ("cpu", cores)] }.descend(
        queues,
        template,
        &mut warnings,
    );
    Ok(warnings)
}

impl<'a> Line<'a> {
    fn descend(
        &mut self,
        children: &'a Value,
        template: &'a Value,
        warnings: &mut Vec<Diagnostic>,
    ) {
        let declared =
            children.as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it));
        for (name, queue) in declared.chain(template.is_object().then_some(("*", template))) {
            let path = self
                .queues
                .last()
                .map_or(name.to_owned(), |(parent, _)| format!("{parent}.{name}"));
            self.queues.push((path.clone(), queue));
            if queue.get("queues").is_some() || queue.get("template").is_some() {
                self.descend(&queue["queues"], &queue["template"], warnings);
            } else if let Some(cause) = self.obstacle(queue) {
                warnings.push(Diagnostic::new(format!(
                    "no container could ever run in `{path}`{cause}"
                )));
            }
            self.queues.pop();
        }
    }

    fn obstacle(&self, leaf: &Value) -> Option<String> {
        if leaf["users"].as_array().is_some_and(Vec::is_empty) {
            return Some(": its ACLs let nobody submit".into());
        }
        if let Some((path, _)) = self.queues.iter().find(|(_, it)| it["max-running-jobs"] == 0) {
            return Some(format!(": `{path}` may run no applications"));
        }
        let home = leaf["default-partition"].as_str().unwrap_or(DEFAULT);
        for (resource, least) in self.least {
            let unless = ", unless it names another label:";
            for (path, queue) in &self.queues {
                if amount(
                    &queue["limit"],
                    home,
                    resource,
                    self.above(path, "limit", home, resource),
                )
                .is_some_and(|it| it < least)
                {
                    return Some(format!(
                        "{unless} the limit of `{path}` has less {resource} than the smallest container"
                    ));
                }
            }
            let factor = leaf["user-limit"]
                .as_str()
                .and_then(|it| it.strip_suffix('x')?.parse::<f64>().ok());
            let guarantee = self.above("", "guarantee", home, resource).filter(|it| *it > 0.0);
            if factor.zip(guarantee).is_some_and(|(factor, guarantee)| factor * guarantee < least) {
                return Some(format!(
                    "{unless} a user's limit has less {resource} than the smallest container"
                ));
            }
        }
        None
    }

    /// The limit or the guarantee of the last queue before `end`, where it is known without the nodes.
    fn above(&self, end: &str, key: &str, home: &str, resource: &str) -> Option<f64> {
        let mut whole = None;
        for (_, queue) in self.queues.iter().take_while(|(path, _)| path != end) {
            let own = amount(&queue[key], home, resource, whole);
            whole = if key == "limit" { own.or(whole) } else { own };
        }
        whole
    }
}

/// What a limit or a guarantee comes to. A share is of `whole`.
fn amount(allowance: &Value, home: &str, resource: &str, whole: Option<f64>) -> Option<f64> {
    let portion = allowance.get(home).unwrap_or(allowance);
    let text = portion.get(resource).unwrap_or(portion).as_str()?;
    match text.strip_suffix('%') {
        Some("0") => Some(0.0),
        Some(percent) => Some(whole? * percent.parse::<f64>().ok()? / 100.0),
        None => Some(text.parse::<Quantity>().ok()?.to_f64()),
    }
}
