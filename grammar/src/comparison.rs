//! One comparison of a property with a constant, typed as Service Fabric types it.

/// The operator of a [`Comparison`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names spell the operators")]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `^`
    Prefix,
    /// `!^`
    NotPrefix,
    /// `^P`, which binds primaries only.
    PrimaryPrefix,
    /// `!^P`, which binds primaries only.
    PrimaryNotPrefix,
    /// `~`, which is always true and carries a policy.
    Directive,
}

/// `property operator constant`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    /// The name on the left.
    pub property: String,
    /// How the two sides are compared.
    pub operator: Operator,
    /// The text on the right.
    pub constant: String,
}

impl Comparison {
    /// Compares a node's `value` with the constant. `None` is a type error, which fails the node.
    pub fn test(&self, value: &str) -> Option<bool> {
        use Operator::*;
        let numbers = || number(&self.constant).and_then(|right| Some((number(value)?, right)));
        let uris = || Uri::parse(&self.constant).and_then(|right| Some((Uri::parse(value)?, right)));
        let equal = || Identity::of(value) == Identity::of(&self.constant);
        let prefix = || match (numbers(), uris()) {
            (Some(_), _) => None,
            (_, Some((left, right))) => Some(left.descends_from(&right)),
            _ => Some(value.starts_with(&self.constant)),
        };
        match self.operator {
            Equal => Some(equal()),
            NotEqual => Some(!equal()),
            Less => numbers().map(|(left, right)| left < right),
            LessOrEqual => numbers().map(|(left, right)| left <= right),
            Greater => numbers().map(|(left, right)| left > right),
            GreaterOrEqual => numbers().map(|(left, right)| left >= right),
            Prefix | PrimaryPrefix => prefix(),
            NotPrefix | PrimaryNotPrefix => prefix().map(|holds| !holds),
            Directive => Some(true),
        }
    }
}

/// All that `==` sees of a value, so that equal values can be found by hashing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity<'a>(Form<'a>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form<'a> {
    Number(u64),
    Uri { scheme: String, host: String, path: &'a str },
    Text(&'a str),
}

impl<'a> Identity<'a> {
    /// The identity of a property's value, or of a constant.
    pub fn of(text: &'a str) -> Self {
        // Adding zero makes 0 of -0.
        let as_number = number(text).map(|number| Form::Number((number + 0.0).to_bits()));
        let as_uri = || {
            let Uri { scheme, host, path } = Uri::parse(text)?;
            Some(Form::Uri { scheme: scheme.to_ascii_lowercase(), host: host.to_ascii_lowercase(), path })
        };
        Self(as_number.or_else(as_uri).unwrap_or(Form::Text(text)))
    }
}

/// Reads text as C's `wcstod` does, less the forms that differ between C runtimes (hex, `inf`, `nan`).
pub(crate) fn number(text: &str) -> Option<f64> {
    if text.is_empty() {
        return Some(0.0);
    }
    let digits = text.trim_ascii_start();
    let decimal = |byte: u8| byte.is_ascii_digit() || b"+-.eE".contains(&byte);
    digits.bytes().all(decimal).then(|| digits.parse().ok())?
}

struct Uri<'a> {
    scheme: &'a str,
    host: &'a str,
    path: &'a str,
}

impl<'a> Uri<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once(':')?;
        let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        if !scheme.starts_with(|c: char| c.is_ascii_alphabetic()) || !scheme.chars().all(in_scheme) {
            return None;
        }
        let (host, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        Some(Self { scheme, host, path })
    }

    fn shares_origin(&self, other: &Self) -> bool {
        self.scheme.eq_ignore_ascii_case(other.scheme) && self.host.eq_ignore_ascii_case(other.host)
    }

    fn descends_from(&self, ancestor: &Self) -> bool {
        let whole_segments = |rest: &str| rest.is_empty() || rest.starts_with('/');
        self.shares_origin(ancestor)
            && (matches!(ancestor.path, "" | "/") || self.path.strip_prefix(ancestor.path).is_some_and(whole_segments))
    }
}
