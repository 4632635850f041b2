//! Device selectors, in CEL with Kubernetes' quantities and versions.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{CelMap, CelMapKey, Type};
use cel::common::value::{CowVal, Val};
use cel::extractors::This;
use cel::objects::Opaque;
use cel::{
    Context, Deadline, DeclarationError, Env, ExecutionError, FunctionContext, Program,
    RuntimeOptions, Value, extensions,
};
use heddle_grammar::Pattern;
use heddle_units::Quantity;

use crate::object::{Attribute, Device};

/// For one device. It has at most 32 attributes, so this allows a loop within a loop.
const MAX_ITERATIONS: u64 = 2000;

/// The parser takes far more stack for each level of an expression than a thread has by default.
const PARSERS_STACK: usize = 64 << 20;

type Result<T, E = ExecutionError> = std::result::Result<T, E>;

pub(super) struct Language {
    env: Arc<Env>,
    functions: Context<'static, 'static>,
}

impl Default for Language {
    fn default() -> Self {
        Self::new().expect("no two functions have one name")
    }
}

impl Language {
    fn new() -> Result<Self, DeclarationError> {
        let mut env = Env::stdlib().with_optional_support(true);
        env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
        env.add_extension(extensions::bindings)?;
        env.add_extension(extensions::strings)?;
        env.add_extension(extensions::sets)?;
        env.add_extension(extensions::two_var_comprehensions)?;
        let env = Arc::new(env);
        let mut functions = Context::with_env(env.clone());
        functions.add_function("matches", matches_pattern)?;
        add_quantities(&mut functions)?;
        add_versions(&mut functions)?;
        add_comparisons(&mut functions)?;
        Ok(Self { env, functions })
    }

    pub(super) fn compile(&self, text: &str) -> Result<Program, String> {
        let env = &self.env;
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(PARSERS_STACK);
            let parse = || env.compile(text).map_err(|errors| errors.to_string());
            let parsing = parser.spawn_scoped(scope, parse).map_err(|error| error.to_string())?;
            parsing.join().unwrap_or_else(|_| Err("it cannot be parsed".into()))
        })
    }

    /// It fails soon after `end`.
    pub(super) fn matches(
        &self,
        program: &Program,
        device: &Device,
        end: Instant,
    ) -> Result<bool, String> {
        let deadline = Deadline::at(end);
        let mut scope = self.functions.new_inner_scope();
        scope.set_interrupt(&deadline);
        scope.add_variable_as_val("device", describe(device).map_err(|error| error.to_string())?);
        match program.execute(&scope).map_err(|error| error.to_string())? {
            Value::Bool(has_matched) => Ok(has_matched),
            _ => Err("it gives neither true nor false".into()),
        }
    }
}

/// The crate's own has no limit on a pattern, and heeds no deadline.
fn matches_pattern(
    call: &FunctionContext<'_, '_>,
    This(text): This<Arc<String>>,
    pattern: Arc<String>,
) -> Result<bool> {
    if call.is_interrupted() {
        return Err(ExecutionError::Interrupted);
    }
    let pattern: Pattern = pattern.parse().map_err(|cause| call.error(cause))?;
    Ok(pattern.is_match(&text))
}

#[derive(Debug, PartialEq, Eq)]
struct Amount(Quantity);

impl Opaque for Amount {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

/// Without its build, which has no bearing on the order.
#[derive(Debug, PartialEq, Eq)]
struct Version(semver::Version);

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

fn quantity(text: &str) -> Result<Value> {
    let parsed = text.parse().map_err(|cause| ExecutionError::function_error("quantity", cause))?;
    Ok(Value::Opaque(Arc::new(Amount(parsed))))
}

fn version(text: &str) -> Result<Value> {
    let mut parsed: semver::Version =
        text.parse().map_err(|cause| ExecutionError::function_error("semver", cause))?;
    parsed.build = semver::BuildMetadata::EMPTY;
    Ok(Value::Opaque(Arc::new(Version(parsed))))
}

fn downcast<'a, T: Opaque>(value: &'a Value, function: &str) -> Result<&'a T> {
    let own = if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None };
    own.ok_or_else(|| {
        ExecutionError::function_error(function, "it is given a value of another type")
    })
}

fn thousandths(value: &Value, function: &str) -> Result<i64> {
    let units = match value {
        Value::Int(whole) => whole.checked_mul(1000),
        _ => downcast::<Amount>(value, function)?.0.to_units(1000),
    };
    units.ok_or_else(|| ExecutionError::function_error(function, "the quantity is too large"))
}

fn add_quantities(functions: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
    functions.add_function("quantity", |text: Arc<String>| quantity(&text))?;
    functions.add_function("isQuantity", |text: Arc<String>| quantity(&text).is_ok())?;
    for (name, sign) in [("add", 1), ("sub", -1)] {
        functions.add_function(
            name,
            move |This(own): This<Value>, other: Value| -> Result<Value> {
                let change = thousandths(&other, name)?.saturating_mul(sign);
                let sum = thousandths(&own, name)?.saturating_add(change);
                Ok(Value::Opaque(Arc::new(Amount(Quantity::from_units(sum, 1000)))))
            },
        )?;
    }
    let whole = |own: &Value| -> Result<Option<i64>> {
        let Amount(amount) = downcast(own, "asInteger")?;
        Ok(amount.to_units(1).filter(|whole| Quantity::from_units(*whole, 1) == *amount))
    };
    functions.add_function("isInteger", move |This(own): This<Value>| -> Result<bool> {
        Ok(whole(&own)?.is_some())
    })?;
    functions.add_function("asInteger", move |This(own): This<Value>| -> Result<i64> {
        whole(&own)?.ok_or_else(|| ExecutionError::function_error("asInteger", "it is not whole"))
    })?;
    functions.add_function("asApproximateFloat", |This(own): This<Value>| -> Result<f64> {
        Ok(downcast::<Amount>(&own, "asApproximateFloat")?.0.to_f64())
    })?;
    functions.add_function("sign", |This(own): This<Value>| -> Result<i64> {
        Ok(downcast::<Amount>(&own, "sign")?.0.cmp(&Quantity::ZERO) as i64)
    })
}

fn add_versions(functions: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
    functions.add_function("semver", |text: Arc<String>| version(&text))?;
    functions.add_function("isSemver", |text: Arc<String>| version(&text).is_ok())?;
    for (position, name) in ["major", "minor", "patch"].into_iter().enumerate() {
        functions.add_function(name, move |This(own): This<Value>| -> Result<i64> {
            let Version(own) = downcast(&own, name)?;
            Ok([own.major, own.minor, own.patch][position].try_into().unwrap_or(i64::MAX))
        })?;
    }
    Ok(())
}

fn compare(own: &Value, other: &Value, function: &str) -> Result<Ordering> {
    match downcast::<Version>(own, function) {
        Ok(Version(own)) => Ok(own.cmp(&downcast::<Version>(other, function)?.0)),
        Err(_) => {
            Ok(downcast::<Amount>(own, function)?.0.cmp(&downcast::<Amount>(other, function)?.0))
        }
    }
}

fn add_comparisons(functions: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
    for (name, order) in [("isLessThan", Ordering::Less), ("isGreaterThan", Ordering::Greater)] {
        functions.add_function(
            name,
            move |This(own): This<Value>, other: Value| -> Result<bool> {
                Ok(compare(&own, &other, name)? == order)
            },
        )?;
    }
    functions.add_function("compareTo", |This(own): This<Value>, other: Value| -> Result<i64> {
        Ok(compare(&own, &other, "compareTo")? as i64)
    })
}

/// The value of `device`.
fn describe(device: &Device) -> Result<Box<dyn Val>> {
    let attributes = device.attributes.iter().map(|(name, attribute)| {
        let value = match attribute {
            Attribute::Bool(flag) => Ok((*flag).into()),
            Attribute::Int(number) => Ok((*number).into()),
            Attribute::Text(text) => Ok(text.as_str().into()),
            Attribute::Version(text) => version(text),
        };
        (name, value)
    });
    let capacity = device.capacity.iter().map(|(name, text)| (name, quantity(text)));
    let driver = &*device.id.driver;
    let fields: [(&str, Box<dyn Val>); 3] = [
        ("driver", Value::from(driver).try_into()?),
        ("attributes", Domains::of(attributes, driver)?),
        ("capacity", Domains::of(capacity, driver)?),
    ];
    let fields = fields.into_iter().map(|(name, value)| (CelMapKey::from(name), value));
    Ok(Box::new(CelMap::from(fields.collect::<HashMap<_, _>>())))
}

/// A map of maps that has an empty one for any other key, so that `has` can test another driver's attribute.
#[derive(Debug)]
struct Domains {
    known: Box<dyn Val>,
    empty: Box<dyn Val>,
}

impl Domains {
    /// A value that cannot be read is left out, and so fails only the selectors that ask for it.
    fn of<'a>(
        values: impl Iterator<Item = (&'a String, Result<Value>)>,
        driver: &'a str,
    ) -> Result<Box<dyn Val>> {
        let mut domains = HashMap::<&str, HashMap<&str, Value>>::new();
        for (name, value) in values {
            let (domain, name) = name.split_once('/').unwrap_or((driver, name));
            domains.entry(domain).or_default().extend(value.ok().map(|value| (name, value)));
        }
        let empty = Value::from(HashMap::<&str, Value>::new()).try_into()?;
        Ok(Box::new(Self { known: Value::from(domains).try_into()?, empty }))
    }
}

impl Val for Domains {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        <CelMap<'_> as Val>::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.known.as_container()
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> {
        self.known.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.known.as_sizer()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>> {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(Self { known: self.known.clone_as_boxed(), empty: self.empty.clone_as_boxed() })
    }
}

impl Indexer for Domains {
    fn get<'b, 'v>(&'b self, domain: &dyn Val) -> Result<CowVal<'b, 'v>> {
        let found = self.known.as_indexer().and_then(|known| known.get(domain).ok());
        Ok(found.unwrap_or(CowVal::Borrowed(&*self.empty)))
    }

    fn steal<'v>(self: Box<Self>, domain: &dyn Val) -> Result<Box<dyn Val + 'v>> {
        Ok(self.get(domain)?.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::Language;
    use crate::object::{Attribute, Device, DeviceId};

    fn evaluate(text: &str) -> Result<bool, String> {
        let device = Device {
            id: DeviceId { driver: "gpu.x".into(), pool: "p".into(), device: "d".into() },
            attributes: vec![
                ("model".into(), Attribute::Text("A100".into())),
                ("cuda".into(), Attribute::Version("12.4.0+b1".into())),
                ("bus.x/root".into(), Attribute::Int(3)),
            ],
            capacity: vec![("memory".into(), "80Gi".into())],
        };
        let language = Language::default();
        let end = Instant::now() + Duration::from_secs(3600);
        language.matches(&language.compile(text)?, &device, end)
    }

    #[test]
    fn selectors_read_a_device_as_kubernetes_documents_it() {
        for text in [
            "device.driver == 'gpu.x' && device.attributes['bus.x'].root == 3",
            "device.attributes['gpu.x'].model.lowerAscii().matches('^a1')",
            "cel.bind(gpu, device.attributes['gpu.x'], gpu.cuda.isGreaterThan(semver('12.4.0-rc.1')))",
            "device.attributes['gpu.x'].cuda == semver('12.4.0') && semver('1.2.3').minor() == 2",
            "device.capacity['gpu.x'].memory.compareTo(quantity('40Gi').add(quantity('40Gi'))) == 0",
            "!has(device.attributes['other'].model) && !('other' in device.attributes)",
            "device.attributes['other'].?model.orValue('none') == 'none'",
            "device.attributes.exists(domain, domain == 'bus.x') && quantity('2k').asInteger() == 2000",
        ] {
            assert_eq!(evaluate(text), Ok(true), "{text}");
        }
    }

    #[test]
    fn a_selector_that_is_wrong_deep_or_slow_is_an_error() {
        let list = format!("[{}]", ["1"; 100].join(","));
        for text in [
            "device.attributes['gpu.x'].colour == 'red'".to_owned(),
            "device.driver".to_owned(),
            r"'a'.matches('\\pL{900}')".to_owned(),
            "quantity('1').isLessThan(semver('1.0.0'))".to_owned(),
            format!("{}true{}", "(".repeat(3000), ")".repeat(3000)),
            format!("{list}.all(a, {list}.all(b, a == b))"),
        ] {
            assert!(evaluate(&text).is_err(), "{text:.80}");
        }
        // Whatever comes of these, they must not overflow the stack.
        for step in [" + 1", " || false", ".size()", "[0]"] {
            assert_ne!(evaluate(&format!("1{} == 0", step.repeat(2000))), Ok(true));
        }
    }
}
