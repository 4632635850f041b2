//! What holds for the result of any importer.

use heddle_scenario::{Diagnostic, Import, Scenario};

use crate::confined;

/// Everything can be printed, and the scenario reader takes or refuses the output without a panic.
pub fn check(result: Result<Import, Diagnostic>) {
    let import = match result {
        Ok(import) => import,
        Err(error) => return drop(error.to_string()),
    };
    for warning in &import.warnings {
        drop(warning.to_string());
    }
    let output = import.to_string();
    confined::run(|folder| drop(Scenario::parse(folder.join("import.yaml"), &output)));
}
