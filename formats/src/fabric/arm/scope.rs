//! Evaluates a template's expressions and copy loops within a fixed amount of work.
//!
//! What only Azure can work out becomes [`Data::Unknown`], which is an error only where placement reads it.
//! So does every secure parameter, whose value is never looked at.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::budget::{Budget, Evaluated};
use super::expression::{self, Expression};
use super::functions;
use crate::fabric::item::{Data, Item};

/// Azure's own limit on one copy loop.
const MAX_COPIES: i64 = 800;

/// The enclosing copy loops' names and indices, innermost last. A resource's loop also answers to no name.
pub(super) type Loops = Vec<(String, i64)>;

/// One template with the values that were given for its parameters.
pub(super) struct Scope<'a> {
    template: &'a Item,
    pub(super) budget: &'a Budget,
    given: Vec<Item>,
    known: RefCell<FxHashMap<(bool, String), Evaluated>>,
}

impl<'a> Scope<'a> {
    /// Each of `given` is an entry of a parameter file, such as `"count": {"value": 5}`.
    pub(super) fn new(template: &'a Item, given: Vec<Item>, budget: &'a Budget) -> Self {
        Self { template, budget, given, known: RefCell::default() }
    }

    pub(super) fn evaluate(&self, item: &Item, loops: &Loops) -> Item {
        self.budget.nested(|| self.try_evaluate(item, loops)).unwrap_or_else(|reason| item.with(Data::Unknown(reason)))
    }

    /// A child resource's name starts with its cluster's, which is often made up at deployment and is not needed.
    pub(super) fn evaluate_name(&self, name: &Item, loops: &Loops) -> Item {
        const GAP: &str = "?";
        let without_cluster = || {
            let parsed = expression::parse(name.spelling()?.strip_prefix('[')?.strip_suffix(']')?)?;
            let Expression::Call(function @ ("concat" | "format"), arguments) = parsed else { return None };
            let part = |part| self.compute(part, name, loops).unwrap_or_else(|_| name.with(Data::Text(GAP.into())));
            let parts: Vec<_> = arguments.iter().map(part).collect();
            parts.iter().try_for_each(|part| self.budget.weigh(part, 0)).ok()?;
            let joined = name.with(functions::apply(function, &parts, name, self.budget).ok()??);
            (!joined.spelling()?.split_once('/')?.1.contains(GAP)).then_some(joined)
        };
        without_cluster().unwrap_or_else(|| self.evaluate(name, loops))
    }

    fn try_evaluate(&self, item: &Item, loops: &Loops) -> Evaluated {
        Ok(match &item.data {
            Data::Text(text) if text.starts_with("[[") && text.ends_with(']') => {
                item.with(Data::Text(text[1..].into()))
            }
            Data::Text(text) if text.starts_with('[') && text.ends_with(']') => {
                self.budget.spend(text.len() / 16)?;
                let parsed = expression::parse(&text[1..text.len() - 1]).ok_or("its expression is malformed")?;
                self.compute(&parsed, item, loops)?.named(&item.key)
            }
            Data::List(members) => {
                self.budget.spend(members.len())?;
                item.with(Data::List(members.iter().map(|member| self.evaluate(member, loops)).collect()))
            }
            Data::Object(members) => item.with(Data::Object(self.evaluate_fields(members, loops)?.into())),
            _ => item.clone(),
        })
    }

    fn evaluate_fields(&self, members: &[Item], loops: &Loops) -> Evaluated<Vec<Item>> {
        let mut fields = Vec::new();
        for member in members {
            match &member.data {
                Data::List(copies) if member.is("copy") => {
                    for copy in copies.iter() {
                        fields.push(self.copy_property(copy, loops)?);
                    }
                }
                _ if member.key.starts_with('[') => {
                    let key = known(self.evaluate(&member.with(Data::Text(member.key.as_str().into())), loops))?;
                    fields.push(self.evaluate(member, loops).named(functions::text(&key)?));
                }
                _ => fields.push(self.evaluate(member, loops)),
            }
        }
        Ok(fields)
    }

    /// The loops for each turn of `copy`, which is a resource's or a property's.
    pub(super) fn turns(&self, copy: &Item, outer: &Loops, is_resource: bool) -> Evaluated<Vec<Loops>> {
        let name = copy.get("name").and_then(Item::spelling).ok_or("a copy loop has no name")?;
        let count = copy.get("count").ok_or("a copy loop has no count")?;
        let count = functions::whole(&known(self.evaluate(count, outer))?)?;
        if !(0..=MAX_COPIES).contains(&count) {
            return Err(format!("a copy loop runs 0 to {MAX_COPIES} times").into());
        }
        self.budget.spend(count as usize * (1 + outer.len() + name.len() / 16))?;
        let names = || [Some(name), is_resource.then_some("")].into_iter().flatten();
        let turn = |index| outer.iter().cloned().chain(names().map(|name| (name.to_owned(), index))).collect();
        Ok((0..count).map(turn).collect())
    }

    fn copy_property(&self, copy: &Item, loops: &Loops) -> Evaluated {
        let name = copy.get("name").and_then(Item::spelling).ok_or("a copy loop has no name")?;
        let input = copy.written("input").ok_or("a copy loop has no input")?.named(name);
        let turns = self.turns(copy, loops, false);
        let list = turns.map(|turns| Data::List(turns.iter().map(|loops| self.evaluate(&input, loops)).collect()));
        Ok(copy.with(list.unwrap_or_else(Data::Unknown)).named(name))
    }

    fn compute(&self, expression: &Expression, at: &Item, loops: &Loops) -> Evaluated {
        let value = self.budget.nested(|| match expression {
            Expression::Text(text) => Ok(at.with(Data::Text(text.as_str().into()))),
            Expression::Number(number) => Ok(at.with(functions::number(*number))),
            Expression::Member(parts) => {
                let owner = self.compute(&parts[0], at, loops)?;
                self.budget.spend(owner.members().len() / 16)?;
                functions::member(&owner, &self.compute(&parts[1], at, loops)?)
            }
            Expression::Call(name, arguments) => self.call(name, arguments, at, loops),
        });
        known(value?)
    }

    fn call(&self, name: &str, arguments: &[Expression], at: &Item, loops: &Loops) -> Evaluated {
        let compute = |argument| self.compute(argument, at, loops);
        let function = name.to_ascii_lowercase();
        match (function.as_str(), arguments) {
            ("parameters" | "variables", [key]) => {
                self.look_up(function == "parameters", functions::text(&compute(key)?)?)
            }
            ("if", [test, yes, no]) => compute(if functions::flag(&compute(test)?)? { yes } else { no }),
            _ => {
                // A list or an object may hold a part that is unknown and never read.
                let holds_parts = matches!(function.as_str(), "createarray" | "createobject");
                let mut values = Vec::new();
                for argument in arguments {
                    let value = compute(argument)
                        .or_else(|why| if holds_parts { Ok(at.with(Data::Unknown(why))) } else { Err(why) })?;
                    self.budget.weigh(&value, 0)?;
                    values.push(value);
                }
                let data = match function.as_str() {
                    "copyindex" => Some(copy_index(&values, loops)?),
                    _ => functions::apply(&function, &values, at, self.budget)?,
                };
                Ok(at.with(data.ok_or_else(|| format!("Quorate cannot evaluate `{name}()` here; put in its result"))?))
            }
        }
    }

    fn look_up(&self, is_parameter: bool, name: &str) -> Evaluated {
        let key = (is_parameter, name.to_lowercase());
        if let Some(value) = self.known.borrow().get(&key) {
            return value.clone();
        }
        self.known.borrow_mut().insert(key.clone(), Err(format!("`{name}` is defined through itself").into()));
        let section = self.template.get(if is_parameter { "parameters" } else { "variables" });
        self.budget.spend((section.map_or(0, |section| section.members().len()) + self.given.len()) / 16)?;
        let value = if is_parameter { self.parameter(section, name) } else { self.variable(section, name) };
        let value = value.and_then(|value| self.budget.weigh(&value, 0).map(|()| value));
        self.known.borrow_mut().insert(key, value.clone());
        value
    }

    fn parameter(&self, section: Option<&Item>, name: &str) -> Evaluated {
        let declared =
            section.and_then(|all| all.get(name)).ok_or_else(|| format!("there is no parameter `{name}`"))?;
        let kind = declared.get("type").and_then(Item::spelling).unwrap_or_default();
        let given = self.given.iter().rfind(|entry| entry.is(name));
        if kind.to_ascii_lowercase().starts_with("secure")
            || given.is_some_and(|entry| entry.all("reference").count() > 0)
        {
            return Err(format!("the parameter `{name}` is a secret, and secrets are never read").into());
        }
        match (given.and_then(|entry| entry.written("value")), declared.written("defaultValue")) {
            (Some(value), _) => Ok(value.clone()),
            (None, Some(default)) => Ok(self.evaluate(default, &Loops::new())),
            (None, None) if declared.optional("nullable") == Ok(Some(true)) => Ok(declared.with(Data::Null)),
            (None, None) => Err(format!("the parameter `{name}` has no value; give the parameter file too").into()),
        }
    }

    fn variable(&self, section: Option<&Item>, name: &str) -> Evaluated {
        if let Some(value) = section.and_then(|all| all.written(name)) {
            return Ok(self.evaluate(value, &Loops::new()));
        }
        let copies = section.and_then(|all| all.list("copy").ok()).unwrap_or_default();
        let is_named =
            |copy: &&Item| copy.get("name").and_then(Item::spelling).is_some_and(|own| own.eq_ignore_ascii_case(name));
        let copy = copies.iter().find(is_named).ok_or_else(|| format!("there is no variable `{name}`"))?;
        self.copy_property(copy, &Loops::new())
    }
}

fn known(item: Item) -> Evaluated {
    match item.data {
        Data::Unknown(reason) => Err(reason),
        _ => Ok(item),
    }
}

fn copy_index(arguments: &[Item], loops: &Loops) -> Evaluated<Data> {
    let (name, offset) = match arguments {
        [Item { data: Data::Text(name), .. }, rest @ ..] => (&**name, rest.first()),
        _ => ("", arguments.first()),
    };
    let turn = loops.iter().rfind(|(own, _)| own.eq_ignore_ascii_case(name));
    let (_, index) = turn.ok_or("`copyIndex()` stands outside its loop")?;
    Ok(functions::number(index.saturating_add(offset.map_or(Ok(0), functions::whole)?)))
}
