//! Wraps a core module that carries its WIT as a component: `componentize MODULE COMPONENT`.

use std::error::Error;
use std::{env, fs};

use wit_component::ComponentEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    let [module, component] = &env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: componentize MODULE COMPONENT".into());
    };
    let bytes = ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode()?;
    Ok(fs::write(component, bytes)?)
}
