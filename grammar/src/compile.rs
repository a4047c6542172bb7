//! Text to [`Constraint`], refusing what Service Fabric would refuse or could never match.

use std::ops::Range;

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;

use crate::comparison::number;
use crate::constraint::Term;
use crate::{Comparison, Constraint, Operator};

/// The longest expression, in bytes.
pub const MAX_LENGTH: usize = 1 << 20;
/// The deepest nesting of brackets.
pub const MAX_NESTING: usize = 64;

#[derive(pest_derive::Parser)]
#[grammar = "constraint.pest"]
struct Grammar;

/// Why an expression was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What is wrong.
    pub message: String,
    /// The bytes of the expression to underline.
    pub span: Range<usize>,
    /// The likely fix.
    pub help: String,
}

fn refuse<T>(span: Range<usize>, message: impl Into<String>, help: impl Into<String>) -> Result<T, SyntaxError> {
    Err(SyntaxError { message: message.into(), span, help: help.into() })
}

impl Constraint {
    /// Compiles `text`. Empty text admits every node.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let mut compiler = Compiler::default();
        let root = if text.is_empty() {
            Term::True
        } else {
            check_size(text)?;
            let mut pairs = Grammar::parse(Rule::constraint, text).or_else(|error| explain(text, &error))?;
            compiler.root(pairs.next().expect("the grammar starts with `either`"))?
        };
        Ok(Self { comparisons: compiler.comparisons, root })
    }
}

/// Runs before the parser, whose recursion would overflow the stack on deep brackets.
fn check_size(text: &str) -> Result<(), SyntaxError> {
    if text.len() > MAX_LENGTH {
        let message = format!("the expression is longer than {MAX_LENGTH} bytes");
        return refuse(0..0, message, "give the nodes a shared property and test that");
    }
    let mut open = Vec::new();
    for (at, byte) in text.bytes().enumerate() {
        if byte == b'(' {
            open.push(at);
        } else if byte == b')' && open.pop().is_none() {
            return refuse(at..at + 1, "this `)` closes nothing", "remove it, or add the `(`");
        }
        if open.len() > MAX_NESTING {
            let message = format!("brackets nest deeper than {MAX_NESTING}");
            return refuse(at..at + 1, message, "chains of `&&` or of `||` need no brackets");
        }
    }
    open.pop().map_or(Ok(()), |at| refuse(at..at + 1, "this `(` is never closed", "add the `)`"))
}

fn explain<T>(text: &str, error: &pest::error::Error<Rule>) -> Result<T, SyntaxError> {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let next = text[at..].chars().next();
    let span = at..at + next.map_or(0, char::len_utf8);
    let wants_operand = matches!(&error.variant, ErrorVariant::ParsingError { positives, .. }
        if positives.iter().any(|rule| matches!(rule, Rule::literal | Rule::operand | Rule::either)));
    let before = text[..at].trim_end_matches(' ');
    match next {
        Some('>') if before.ends_with('<') => refuse(span, "`<>` is not an operator", "write `!=`"),
        _ if text.trim_matches(' ').is_empty() => {
            refuse(0..text.len(), "the expression is only spaces", "leave it empty")
        }
        _ if wants_operand => {
            refuse(span, "a name or a value is missing here", "complete the comparison, or remove the spare operator")
        }
        Some('(') if before.ends_with(['\t', '\r', '\n']) => {
            refuse(span, "a tab or line break before `(` is read as text", "use spaces only")
        }
        Some('!') => refuse(span, "`!` cannot be part of a name or a value", "for \"not equal\", write `!=`"),
        _ => refuse(span, "an operator is missing here", "join conditions with `&&` or `||`"),
    }
}

#[derive(Default)]
struct Compiler {
    comparisons: Vec<Comparison>,
}

impl Compiler {
    fn root(&mut self, pair: Pair<Rule>) -> Result<Term, SyntaxError> {
        match bare_literal(&pair).map(|(text, _)| text) {
            Some("true") => Ok(Term::True),
            Some("false") => Ok(Term::Not(Box::new(Term::True))),
            _ => self.condition(pair),
        }
    }

    fn condition(&mut self, pair: Pair<Rule>) -> Result<Term, SyntaxError> {
        let rule = pair.as_rule();
        if rule == Rule::literal {
            let (text, span) = trimmed(&pair);
            let help = match text.split_once('=') {
                Some((name, value)) => format!("write `{} == {}`", name.trim(), value.trim()),
                None => format!("compare it with a value, as in `{text} == true`"),
            };
            return refuse(span, format!("`{text}` is not a comparison, so no node would match"), help);
        }
        let is_content = |part: &Pair<Rule>| !matches!(part.as_rule(), Rule::or | Rule::and | Rule::close);
        let mut parts: Vec<_> = pair.into_inner().filter(is_content).collect();
        match rule {
            Rule::chain if parts.len() > 1 => self.comparison(&parts),
            Rule::operand => {
                let atom = parts.pop().expect("an operand ends in a literal or a bracket");
                if let (Some(not), Some((text, span))) = (parts.first(), bare_literal(&atom)) {
                    let help = format!("write `{text} != true`, or `!({text} == …)`");
                    return refuse(not.as_span().start()..span.end, "`!` needs a comparison in brackets", help);
                }
                let term = self.condition(atom)?;
                Ok(if parts.len() % 2 == 1 { Term::Not(Box::new(term)) } else { term })
            }
            _ => {
                let terms = parts.into_iter().map(|part| self.condition(part)).collect::<Result<_, _>>()?;
                Ok(if rule == Rule::either { Term::Any(terms) } else { Term::All(terms) })
            }
        }
    }

    fn comparison(&mut self, parts: &[Pair<Rule>]) -> Result<Term, SyntaxError> {
        if let [_, _, middle, second, ..] = parts {
            let span = trimmed(middle).1.start..second.as_span().end();
            return refuse(span, "one comparison runs into another", chain_help(middle.as_str()));
        }
        let [(property, left), (constant, right)] = [side(&parts[0])?, side(&parts[2])?];
        let (symbol, operator) = (parts[1].as_str(), operator(parts[1].as_str()));
        if property.ends_with('=') && matches!(symbol, "<" | ">") {
            let span = left.end - 1..parts[1].as_span().end();
            return refuse(span, format!("`={symbol}` is not an operator"), format!("write `{symbol}=`"));
        }
        if parts[2].as_str().starts_with('=') && symbol.ends_with('=') {
            let span = parts[1].as_span().start()..right.start + 1;
            return refuse(span, format!("`{symbol}=` is not an operator"), format!("write `{symbol}`"));
        }
        if symbol.starts_with(['<', '>']) && number(constant).is_none() {
            let message = format!("`{symbol}` compares numbers only, so no node would match");
            return refuse(right, message, "put the property on the left and a number on the right");
        }
        self.comparisons.push(Comparison { property: property.into(), operator, constant: constant.into() });
        Ok(Term::Comparison(self.comparisons.len() - 1))
    }
}

fn side<'a>(pair: &Pair<'a, Rule>) -> Result<(&'a str, Range<usize>), SyntaxError> {
    let help = "to negate a comparison, bracket it: `!(A == 1)`";
    bare_literal(pair).map_or_else(|| refuse(trimmed(pair).1, "only a name and a value can be compared", help), Ok)
}

fn chain_help(between: &str) -> &'static str {
    let has = |word: &str| between.split_whitespace().any(|found| found.eq_ignore_ascii_case(word));
    if has("or") || between.contains('|') {
        "join comparisons with `||`"
    } else if has("and") || between.contains('&') {
        "join comparisons with `&&`"
    } else {
        "write each comparison in full, as in `A > 1 && A < 9`"
    }
}

/// The literal that `pair` consists of, within any brackets.
fn bare_literal<'a>(pair: &Pair<'a, Rule>) -> Option<(&'a str, Range<usize>)> {
    if pair.as_rule() == Rule::literal {
        return Some(trimmed(pair));
    }
    let mut parts = pair.clone().into_inner().filter(|part| part.as_rule() != Rule::close);
    let only = parts.next().filter(|_| parts.next().is_none())?;
    bare_literal(&only)
}

fn trimmed<'a>(pair: &Pair<'a, Rule>) -> (&'a str, Range<usize>) {
    let text = pair.as_str().trim_start_matches(' ');
    let start = pair.as_span().end() - text.len();
    let text = text.trim_end_matches(' ');
    (text, start..start + text.len())
}

fn operator(symbol: &str) -> Operator {
    match symbol {
        "==" => Operator::Equal,
        "!=" => Operator::NotEqual,
        "<" => Operator::Less,
        "<=" => Operator::LessOrEqual,
        ">" => Operator::Greater,
        ">=" => Operator::GreaterOrEqual,
        "^" => Operator::Prefix,
        "!^" => Operator::NotPrefix,
        "^P" => Operator::PrimaryPrefix,
        "!^P" => Operator::PrimaryNotPrefix,
        _ => Operator::Directive,
    }
}
