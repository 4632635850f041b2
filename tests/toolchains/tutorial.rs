//! Follows `docs/tutorial.md` as a reader would.

use std::fs;

use tempfile::TempDir;

use crate::{ROOT, run, shell};

#[test]
#[ignore = "needs Python, and installs componentize-py"]
fn its_commands_work_and_print_what_it_shows() {
    let (page, folder) =
        (fs::read_to_string(format!("{ROOT}/docs/tutorial.md")).unwrap(), TempDir::new().unwrap());
    let folder = folder.path();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => drop(run(folder, script)),
            ("console", session) => {
                let (command, shown) =
                    session.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
                let printed = String::from_utf8(shell(folder, command).stdout).unwrap();
                assert!(printed.contains(shown), "{command}\n{printed}");
            }
            ("diff", change) => {
                let side = |mark| {
                    String::from_iter(
                        change.split_inclusive('\n').filter_map(|it| it.strip_prefix(mark)),
                    )
                };
                let (path, before) = (folder.join("fair/policy.py"), side('-'));
                let source = fs::read_to_string(&path).unwrap();
                assert!(source.contains(&before));
                fs::write(path, source.replace(&before, &side('+'))).unwrap();
            }
            (other, _) => panic!("a block of {other} would go untried"),
        }
    }
    assert!(fs::read_to_string(folder.join("diff.html")).unwrap().contains("<svg"));
}
