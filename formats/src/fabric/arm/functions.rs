//! The template functions whose result does not depend on a deployment.

use std::cmp::Ordering;

use super::budget::{Budget, Evaluated};
use crate::Source;
use crate::fabric::item::{Data, Item, Value};
use crate::fabric::parse::parse;

/// Azure's own limit on `range()`.
const MAX_RANGE: i64 = 10_000;

pub(super) fn text(item: &Item) -> Evaluated<&str> {
    item.spelling().ok_or_else(|| "its expression needs text where it has none".into())
}

pub(super) fn whole(item: &Item) -> Evaluated<i64> {
    Value::from_item(item).ok_or_else(|| "its expression needs a whole number where it has none".into())
}

pub(super) fn flag(item: &Item) -> Evaluated<bool> {
    Value::from_item(item).ok_or_else(|| "its expression needs true or false where it has neither".into())
}

pub(super) fn number(value: i64) -> Data {
    Data::Number(value.to_string().into())
}

pub(super) fn member(owner: &Item, index: &Item) -> Evaluated {
    let found = match &owner.data {
        Data::List(members) => usize::try_from(whole(index)?).ok().and_then(|position| members.get(position)),
        _ => {
            let key = text(index)?;
            owner.members().iter().find(|field| field.is(key))
        }
    };
    found.cloned().ok_or_else(|| "its expression asks for a member that is not there".into())
}

/// The result of the lower-case function `name`; `None` if it is not one of these, or the arguments do not fit.
pub(super) fn apply(name: &str, arguments: &[Item], at: &Item, budget: &Budget) -> Evaluated<Option<Data>> {
    if let Some(result) = logic(name, arguments, budget)? {
        return Ok(Some(Data::Bool(result)));
    }
    if let Some(result) = arithmetic(name, arguments)? {
        return Ok(Some(number(result)));
    }
    if let Some(result) = collection(name, arguments, at, budget)? {
        return Ok(Some(result));
    }
    Ok(string(name, arguments, budget)?.map(|result| Data::Text(result.into())))
}

fn equal(first: &Item, second: &Item, budget: &Budget) -> Evaluated<bool> {
    budget.spend(1 + second.members().len() + first.spelling().map_or(0, str::len) / 16)?;
    Ok(match (&first.data, &second.data) {
        (Data::Unknown(reason), _) | (_, Data::Unknown(reason)) => return Err(reason.clone()),
        (Data::Null, Data::Null) => true,
        (Data::Bool(a), Data::Bool(b)) => a == b,
        (Data::Text(a), Data::Text(b)) | (Data::Number(a), Data::Number(b)) => a == b,
        (Data::List(a), Data::List(b)) | (Data::Object(a), Data::Object(b)) if a.len() == b.len() => {
            for (own, beside) in a.iter().zip(b.iter()) {
                budget.spend(second.members().len() / 16)?;
                let other = if matches!(first.data, Data::List(_)) {
                    Some(beside)
                } else {
                    b.iter().find(|field| field.is(&own.key))
                };
                if !other.map_or(Ok(false), |other| equal(own, other, budget))? {
                    return Ok(false);
                }
            }
            true
        }
        _ => false,
    })
}

fn holds(list: &[Item], wanted: &Item, budget: &Budget) -> Evaluated<bool> {
    list.iter().try_fold(false, |found, member| Ok(found || equal(member, wanted, budget)?))
}

fn length(item: &Item) -> Evaluated<usize> {
    Ok(match &item.data {
        Data::List(members) | Data::Object(members) => members.len(),
        Data::Null => 0,
        _ => text(item)?.chars().count(),
    })
}

fn logic(name: &str, arguments: &[Item], budget: &Budget) -> Evaluated<Option<bool>> {
    let order = |a: &Item, b: &Item| -> Evaluated<Ordering> {
        Ok(if matches!(a.data, Data::Text(_)) { text(a)?.cmp(text(b)?) } else { whole(a)?.cmp(&whole(b)?) })
    };
    Ok(Some(match (name, arguments) {
        ("true", []) => true,
        ("false", []) => false,
        ("bool", [value]) => flag(value).or_else(|_| whole(value).map(|number| number != 0))?,
        ("not", [value]) => !flag(value)?,
        ("and", _) => arguments.iter().try_fold(true, |all, value| flag(value).map(|value| all && value))?,
        ("or", _) => arguments.iter().try_fold(false, |any, value| flag(value).map(|value| any || value))?,
        ("equals", [a, b]) => equal(a, b, budget)?,
        ("less", [a, b]) => order(a, b)?.is_lt(),
        ("lessorequals", [a, b]) => order(a, b)?.is_le(),
        ("greater", [a, b]) => order(a, b)?.is_gt(),
        ("greaterorequals", [a, b]) => order(a, b)?.is_ge(),
        ("empty", [value]) => length(value)? == 0,
        ("contains", [Item { data: Data::List(members), .. }, wanted]) => holds(members, wanted, budget)?,
        ("contains", [owner @ Item { data: Data::Object(_), .. }, key]) => member(owner, key).is_ok(),
        ("contains", [whole, part]) => text(whole)?.contains(text(part)?),
        ("startswith", [whole, part]) => text(whole)?.to_lowercase().starts_with(&text(part)?.to_lowercase()),
        ("endswith", [whole, part]) => text(whole)?.to_lowercase().ends_with(&text(part)?.to_lowercase()),
        _ => return Ok(None),
    }))
}

fn arithmetic(name: &str, arguments: &[Item]) -> Evaluated<Option<i64>> {
    let result = match (name, arguments) {
        ("int", [value]) => Some(whole(value)?),
        ("length", [value]) => Some(length(value)? as i64),
        ("add", [a, b]) => whole(a)?.checked_add(whole(b)?),
        ("sub", [a, b]) => whole(a)?.checked_sub(whole(b)?),
        ("mul", [a, b]) => whole(a)?.checked_mul(whole(b)?),
        ("div", [a, b]) => whole(a)?.checked_div(whole(b)?),
        ("mod", [a, b]) => whole(a)?.checked_rem(whole(b)?),
        ("min" | "max", [Item { data: Data::List(members), .. }]) => return arithmetic(name, members),
        ("min" | "max", [_, ..]) => {
            let numbers = arguments.iter().map(whole).collect::<Evaluated<Vec<_>>>()?.into_iter();
            if name == "min" { numbers.min() } else { numbers.max() }
        }
        _ => return Ok(None),
    };
    result.map(Some).ok_or_else(|| "its expression overflows or divides by zero".into())
}

fn position(item: &Item) -> Evaluated<usize> {
    Ok(usize::try_from(whole(item)?).unwrap_or(0))
}

fn collection(name: &str, arguments: &[Item], at: &Item, budget: &Budget) -> Evaluated<Option<Data>> {
    let list =
        arguments.first().and_then(|first| if let Data::List(members) = &first.data { Some(&**members) } else { None });
    Ok(Some(match (name, arguments, list) {
        ("null", [], _) => Data::Null,
        ("json", [written], _) => from_json(text(written)?, at)?,
        ("array", [value], Some(_)) => value.data.clone(),
        ("array", [_], None) | ("createarray", ..) => Data::List(arguments.into()),
        ("createobject", ..) if arguments.len().is_multiple_of(2) => {
            Data::Object(arguments.chunks(2).map(|pair| Ok(pair[1].named(text(&pair[0])?))).collect::<Evaluated<_>>()?)
        }
        ("coalesce", ..) => arguments
            .iter()
            .find(|value| !matches!(value.data, Data::Null))
            .map_or(Data::Null, |value| value.data.clone()),
        ("tryget", [owner, index], _) => member(owner, index).map_or(Data::Null, |found| found.data),
        ("range", [start, count], _) if (0..=MAX_RANGE).contains(&whole(count)?) => {
            let (start, count) = (whole(start)?, whole(count)?);
            budget.spend(count as usize)?;
            Data::List((0..count).map(|step| at.with(number(start.saturating_add(step)))).collect())
        }
        ("split", [whole, mark], None) if !text(mark)?.is_empty() => {
            budget.spend(text(whole)?.matches(text(mark)?).count())?;
            Data::List(text(whole)?.split(text(mark)?).map(|part| at.with(Data::Text(part.into()))).collect())
        }
        ("first", [_], Some(members)) => members.first().map_or(Data::Null, |found| found.data.clone()),
        ("last", [_], Some(members)) => members.last().map_or(Data::Null, |found| found.data.clone()),
        ("take", [_, count], Some(members)) => Data::List(members.iter().take(position(count)?).cloned().collect()),
        ("skip", [_, count], Some(members)) => Data::List(members.iter().skip(position(count)?).cloned().collect()),
        ("concat" | "union", _, Some(_)) => {
            let mut all = Vec::new();
            for argument in arguments {
                let Data::List(members) = &argument.data else { return Ok(None) };
                for member in members.iter() {
                    if name == "concat" || !holds(&all, member, budget)? {
                        all.push(member.clone());
                    }
                }
            }
            Data::List(all.into())
        }
        ("union", [first, rest @ ..], None) => {
            rest.iter().try_fold(first.clone(), |all, next| merge(&all, next, budget))?.data
        }
        _ => return Ok(None),
    }))
}

/// Objects merge at every level; anything else is replaced.
fn merge(under: &Item, over: &Item, budget: &Budget) -> Evaluated {
    let (Data::Object(fields), Data::Object(others)) = (&under.data, &over.data) else { return Ok(over.clone()) };
    budget.spend(fields.len() + (fields.len() + others.len()) * others.len() / 16)?;
    let mut fields = fields.to_vec();
    for other in others.iter() {
        match fields.iter_mut().find(|field| field.is(&other.key)) {
            Some(field) => *field = merge(field, other, budget)?,
            None => fields.push(other.clone()),
        }
    }
    Ok(under.with(Data::Object(fields.into())))
}

fn from_json(written: &str, at: &Item) -> Evaluated<Data> {
    fn move_to(at: &Item, item: &Item) -> Item {
        let moved = |members: &[Item]| members.iter().map(|member| move_to(at, member)).collect();
        let data = match &item.data {
            Data::List(members) => Data::List(moved(members)),
            Data::Object(members) => Data::Object(moved(members)),
            other => other.clone(),
        };
        at.with(data).named(&item.key)
    }
    let wrapped = parse(Source::new("", format!("[{written}]"))).map(|list| list.data);
    match wrapped {
        Ok(Data::List(members)) if members.len() == 1 => Ok(move_to(at, &members[0]).data),
        _ => Err("the argument of `json()` is not JSON".into()),
    }
}

fn string(name: &str, arguments: &[Item], budget: &Budget) -> Evaluated<Option<String>> {
    let texts = |items: &[Item]| items.iter().map(|item| text(item).map(str::to_owned)).collect::<Evaluated<Vec<_>>>();
    // Each of these can multiply a length, so it is paid for first.
    let replace = |whole: &str, old: &str, new: &str| {
        budget.spend(whole.matches(old).count().saturating_mul(new.len()).saturating_add(whole.len()) / 16)?;
        Evaluated::Ok(whole.replace(old, new))
    };
    Ok(Some(match (name, arguments) {
        ("concat", _) => texts(arguments)?.concat(),
        ("string", [value]) => text(value)?.into(),
        ("tolower", [value]) => text(value)?.to_lowercase(),
        ("toupper", [value]) => text(value)?.to_uppercase(),
        ("trim", [value]) => text(value)?.trim().into(),
        ("replace", [whole, old, new]) => replace(text(whole)?, text(old)?, text(new)?)?,
        ("take", [value, count]) => text(value)?.chars().take(position(count)?).collect(),
        ("skip" | "substring", [value, start]) => text(value)?.chars().skip(position(start)?).collect(),
        ("substring", [value, start, count]) => {
            text(value)?.chars().skip(position(start)?).take(position(count)?).collect()
        }
        ("join", [Item { data: Data::List(members), .. }, mark]) => {
            budget.spend(members.len().saturating_mul(text(mark)?.len()) / 16)?;
            texts(members)?.join(text(mark)?)
        }
        ("padleft", [value, width, fill @ ..]) => {
            let missing = position(width)?.saturating_sub(length(value)?);
            let fill = fill.first().map_or(Ok(" "), text)?;
            budget.spend(missing.saturating_mul(fill.len().max(1)))?;
            fill.repeat(missing) + text(value)?
        }
        ("format", [pattern, values @ ..]) => format(text(pattern)?, values, budget)?,
        _ => return Ok(None),
    }))
}

fn format(mut pattern: &str, values: &[Item], budget: &Budget) -> Evaluated<String> {
    const UNSUPPORTED: &str = "`format()` is supported with plain places such as {0} only";
    let mut result = String::new();
    while let Some(start) = pattern.find(['{', '}']) {
        result.push_str(&pattern[..start]);
        let (part, rest) = match pattern.split_at(start).1 {
            rest if rest.starts_with("{{") || rest.starts_with("}}") => (&rest[..1], &rest[2..]),
            rest => {
                let (index, rest) = rest[1..].split_once('}').ok_or(UNSUPPORTED)?;
                (text(index.parse().ok().and_then(|index: usize| values.get(index)).ok_or(UNSUPPORTED)?)?, rest)
            }
        };
        budget.spend(1 + part.len() / 16)?;
        result.push_str(part);
        pattern = rest;
    }
    Ok(result + pattern)
}
