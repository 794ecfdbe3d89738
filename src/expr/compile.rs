//! From text to a tree in which every name and function is resolved.

use cel::common::ast::{
    self, CallExpr, ComprehensionExpr, EntryExpr, IdedExpr, LiteralValue, operators as op,
};
use cel::parser::{ParseErrors, PrattParser};

use super::functions::Function;
use super::names::{ContextVar, Names, Reads, Root};
use super::node::{Branch, Loop, LoopKind, Node};
use super::operators::{OperandRules, Operator};
use super::redaction::Placeholders;
use super::shape::Shape;
use super::{Expr, FieldPath, SyntaxError};
use crate::text::hint;
use crate::value::Value;

type Result<T> = std::result::Result<T, SyntaxError>;

const MAX_EXPRESSION_BYTES: usize = 4096;
const MAX_DEPTH: u16 = 64;

impl Expr {
    pub fn compile(source: &str, names: &Names) -> Result<Self> {
        let mut compiler = Compiler {
            source,
            names,
            locals: Vec::new(),
            local_shapes: Vec::new(),
            result_reads: 0,
            reads: Reads::default(),
            paths: Vec::new(),
        };
        if source.len() > MAX_EXPRESSION_BYTES {
            return Err(compiler.error("an expression may be 4 KiB long at most", "", None));
        }
        let tree = PrattParser::new().max_recursion_depth(4 * MAX_DEPTH).parse(source);
        let root = compiler.lower(&tree.map_err(|errors| parse_error(source, &errors))?, 1)?;
        let shape = Shape::of(&root, names, &[]);
        let Compiler { reads, paths, .. } = compiler;
        Ok(Self { source: source.to_owned(), root, shape, reads, paths })
    }
}

fn parse_error(source: &str, errors: &ParseErrors) -> SyntaxError {
    let first = errors.errors.first();
    let (line, column) = first.map_or((1, 1), |error| error.pos);
    let before = |place: isize| usize::try_from(place - 1).unwrap_or(0);
    let line_start: usize = source.split_inclusive('\n').take(before(line)).map(str::len).sum();
    let at = source.floor_char_boundary(line_start + before(column));
    let cause = first.map_or("it cannot be read", |error| &error.msg);
    let message = if cause.to_lowercase().contains("recursion") {
        too_deep()
    } else {
        format!("bad expression: {}", cause.trim_start_matches("Syntax error: "))
    };
    let help = source.contains("{{").then(|| "an expression is written without {{ }}".to_owned());
    SyntaxError { message, help, span: at..at }
}

/// The steps from a name to this node, if it is reached from that name.
fn steps_from(name: ContextVar, node: &Node) -> Option<Vec<String>> {
    let (root, steps) = path_of(node)?;
    matches!(root, Root::Context(root) if root == name).then_some(steps)
}

/// The name that a chain of fields begins at, and those fields.
fn path_of(node: &Node) -> Option<(Root, Vec<String>)> {
    match node {
        Node::Root(root) => Some((*root, Vec::new())),
        Node::Field { of, name: step, .. } | Node::Has(of, step, _) => {
            let (root, steps) = path_of(of)?;
            Some((root, [steps, vec![step.clone()]].concat()))
        }
        _ => None,
    }
}

/// The arguments of a call to this operator.
fn operands<'t>(tree: &'t IdedExpr, operator: &str) -> Option<&'t [IdedExpr]> {
    match &tree.expr {
        ast::Expr::Call(call) if call.func_name == operator => Some(&call.args),
        _ => None,
    }
}

/// What a comparison may do because of how its operands are written.
fn rules_of(operands: &[Node]) -> OperandRules {
    let is_null = |node: &Node| matches!(node, Node::Literal(Value::Null));
    let null_is_written = operands.iter().any(|operand| match operand {
        Node::List(elements) => elements.iter().any(is_null),
        other => is_null(other),
    });
    let names_a_secret = operands.iter().any(|it| steps_from(ContextVar::Secrets, it).is_some());
    let placeholders = if names_a_secret { Placeholders::Text } else { Placeholders::Unknown };
    OperandRules { null_is_written, placeholders }
}

fn too_deep() -> String {
    format!("an expression may be {MAX_DEPTH} levels deep at most")
}

struct Compiler<'a> {
    source: &'a str,
    names: &'a Names,
    locals: Vec<String>,
    local_shapes: Vec<Shape>,
    /// How often a result, or a loop variable, has been looked into so far.
    result_reads: usize,
    reads: Reads,
    paths: Vec<(String, Node)>,
}

impl Compiler<'_> {
    fn lower(&mut self, tree: &IdedExpr, depth: u16) -> Result<Node> {
        let node = self.lower_operand(tree, depth)?;
        if let Node::Field { path: Some(path), .. } = &node
            && self.paths.iter().all(|(known, _)| known != path)
        {
            self.paths.push((path.clone(), node.clone()));
        }
        match node {
            Node::Root(Root::Stage(stage)) => {
                self.reads.whole_stages.insert(stage);
                self.reads.opened_stages.insert(stage);
            }
            Node::Root(Root::Item) => self.reads.whole_item = true,
            Node::Root(Root::Run) => self.reads.run_identity = true,
            _ => {}
        }
        self.reads.before_fields.extend(steps_from(ContextVar::Before, &node).map(FieldPath));
        self.reads.after_fields.extend(steps_from(ContextVar::After, &node).map(FieldPath));
        if let Some((Root::Stage(stage), steps)) = path_of(&node) {
            self.reads.stage_paths.insert((stage, FieldPath(steps)));
        }
        Ok(node)
    }

    /// `css()` takes a whole reading of a record, but reads only its body.
    fn lower_page(&mut self, tree: &IdedExpr, depth: u16) -> Result<Node> {
        let fields = match &tree.expr {
            ast::Expr::Ident(name) if name == "before" => &mut self.reads.before_fields,
            ast::Expr::Ident(name) if name == "after" => &mut self.reads.after_fields,
            _ => return self.lower(tree, depth),
        };
        fields.extend(super::css::PAGE_FIELDS.map(FieldPath::parse));
        self.lower_operand(tree, depth)
    }

    /// Lowers without noting the path, since only the whole of `a.b.c` is worth showing.
    fn lower_operand(&mut self, tree: &IdedExpr, depth: u16) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(self.error(too_deep(), "", None));
        }
        let depth = depth + 1;
        match &tree.expr {
            ast::Expr::Literal(literal) => self.literal(literal).map(Node::Literal),
            ast::Expr::Ident(name) => self.name(name),
            ast::Expr::Select(select) => {
                self.field(&select.operand, &select.field, select.test, depth)
            }
            ast::Expr::List(list) => self.lower_all(&list.elements, depth).map(Node::List),
            ast::Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => {
                        Ok((self.lower(&entry.key, depth)?, self.lower(&entry.value, depth)?))
                    }
                    EntryExpr::StructField(_) => Err(self.unsupported("messages")),
                });
                entries.collect::<Result<_>>().map(Node::Map)
            }
            ast::Expr::Call(call) => self.call(call, depth),
            ast::Expr::Comprehension(each) => {
                let over = self.lower(&each.iter_range, depth)?;
                let element = Shape::of(&over, self.names, &self.local_shapes).element();
                self.locals.push(each.iter_var.clone());
                self.local_shapes.push(element);
                let kind = self.loop_kind(each, depth)?;
                self.locals.pop();
                self.local_shapes.pop();
                Ok(Node::Loop(Box::new(Loop { over, kind })))
            }
            ast::Expr::Struct(_) | ast::Expr::Unspecified => Err(self.unsupported("messages")),
        }
    }

    /// The parser expands each macro to a fold, whose step shows which macro it was.
    fn loop_kind(&mut self, each: &ComprehensionExpr, depth: u16) -> Result<LoopKind> {
        let mut step = &each.loop_step;
        for (operator, decisive) in [(op::LOGICAL_AND, false), (op::LOGICAL_OR, true)] {
            if let Some([_, test]) = operands(step, operator) {
                return Ok(LoopKind::Search { decisive, test: self.lower(test, depth)? });
            }
        }
        let mut filter = None;
        if let Some([test, passed, _]) = operands(step, op::CONDITIONAL) {
            filter = Some(self.lower(test, depth)?);
            step = passed;
        }
        let added = operands(step, op::ADD).and_then(<[_]>::last).map(|added| &added.expr);
        match (added, filter) {
            (Some(ast::Expr::List(list)), filter) if let [value] = list.elements.as_slice() => {
                Ok(LoopKind::Map { filter, value: self.lower(value, depth)? })
            }
            (Some(ast::Expr::Literal(_)), Some(test)) => Ok(LoopKind::ExistsOne(test)),
            _ => Err(self.unsupported("loops of this kind")),
        }
    }

    fn branch(&mut self, tree: &IdedExpr, depth: u16) -> Result<Branch> {
        let before = self.result_reads;
        let node = self.lower(tree, depth)?;
        Ok(Branch { node, reads_a_result: self.result_reads > before })
    }

    fn lower_all<'t>(
        &mut self,
        trees: impl IntoIterator<Item = &'t IdedExpr>,
        depth: u16,
    ) -> Result<Vec<Node>> {
        trees.into_iter().map(|tree| self.lower(tree, depth)).collect()
    }

    fn literal(&self, literal: &LiteralValue) -> Result<Value> {
        Ok(match literal {
            LiteralValue::Null => Value::Null,
            LiteralValue::Boolean(truth) => Value::Bool(*truth.inner()),
            LiteralValue::Int(number) => Value::Int(*number.inner()),
            LiteralValue::UInt(number) => Value::from(&serde_json::Value::from(*number.inner())),
            LiteralValue::Double(number) => Value::Float(*number.inner()),
            LiteralValue::String(text) => text.inner().into(),
            LiteralValue::Bytes(_) => return Err(self.unsupported("bytes")),
        })
    }

    fn name(&mut self, name: &str) -> Result<Node> {
        if let Some(place) = self.locals.iter().rposition(|local| local == name) {
            self.result_reads += 1;
            return Ok(Node::Local(place));
        }
        if self.names.cells().any(|cell| cell == name) {
            self.reads.item = true;
            self.reads.columns.insert(name.to_owned());
            let (of, name) = (Box::new(Node::Root(Root::Item)), name.to_owned());
            return Ok(Node::Field { of, path: Some(name.clone()), name });
        }
        let Some(root) = self.names.root(name) else {
            return Err(if self.names.later.iter().any(|stage| stage == name) {
                let help = "an expression sees only the stages before it".to_owned();
                self.error(format!("the stage `{name}` has not run yet here"), name, Some(help))
            } else if name == "secrets" {
                let help = "use a secret in a request's template, or in a check's test of equality";
                self.error("`secrets` cannot be read here", name, Some(help.to_owned()))
            } else {
                let help = hint(name, self.names.roots());
                self.error(format!("no stage defines the name `{name}`"), name, Some(help))
            });
        };
        if matches!(root, Root::Context(_)) && self.names.stages.iter().any(|it| it.0 == name) {
            let message = format!("`{name}` has its own meaning here, and is also a stage");
            return Err(self.error(message, name, Some("give the stage another name".to_owned())));
        }
        match root {
            Root::Item => self.reads.item = true,
            Root::Run => self.reads.run = true,
            Root::Previous => self.reads.previous = true,
            Root::Stage(stage) => self.reads.stages.extend([stage]),
            Root::Context(var) => self.reads.specials.extend([var]),
            Root::Vars => {}
        }
        Ok(Node::Root(root))
    }

    fn field(&mut self, of: &IdedExpr, name: &str, is_has: bool, depth: u16) -> Result<Node> {
        let operand = self.lower_operand(of, depth)?;
        let owner = match (&operand, &of.expr) {
            (Node::Root(root), ast::Expr::Ident(owner)) => {
                self.note_field(*root, owner, name, is_has)?;
                Some(owner)
            }
            (Node::Field { path, .. }, _) => path.as_ref(),
            _ => None,
        };
        if matches!(operand, Node::Root(Root::Stage(_) | Root::Context(ContextVar::After))) {
            self.result_reads += 1;
        }
        if !is_has && !self.names.frozen {
            self.ensure_known_field(&operand, owner, name)?;
        }
        if !is_has && path_of(&operand).is_none() {
            self.reads.computed_fields.insert(name.to_owned());
        }
        let path = owner.map(|owner| format!("{owner}.{name}"));
        let (of, name) = (Box::new(operand), name.to_owned());
        Ok(if is_has { Node::Has(of, name, path) } else { Node::Field { of, name, path } })
    }

    fn ensure_known_field(&self, of: &Node, owner: Option<&String>, name: &str) -> Result<()> {
        match Shape::of(of, self.names, &self.local_shapes) {
            Shape::Map(fields) if !fields.contains_key(name) => {
                let owner = owner.map_or("this value".to_owned(), |owner| format!("`{owner}`"));
                let message = format!("{owner} has no field `{name}`");
                Err(self.error(message, name, Some(hint(name, fields.keys()))))
            }
            _ => Ok(()),
        }
    }

    fn note_field(&mut self, root: Root, owner: &str, name: &str, is_has: bool) -> Result<()> {
        match (root, self.names.fields(root)) {
            (Root::Item, _) if is_has => self.reads.tested_columns.extend([name.to_owned()]),
            (Root::Item, _) => self.reads.columns.extend([name.to_owned()]),
            (_, Some(known)) if !is_has && known.iter().all(|field| field != name) => {
                let message = format!("`{owner}` has no field `{name}`");
                return Err(self.error(message, name, Some(hint(name, known))));
            }
            (Root::Run, _) => self.reads.run_identity |= name != "task",
            (Root::Stage(stage), _) => self.reads.stage_fields.extend([(stage, name.to_owned())]),
            _ => {}
        }
        Ok(())
    }

    fn call(&mut self, call: &CallExpr, depth: u16) -> Result<Node> {
        let name = call.func_name.as_str();
        let arguments: Vec<&IdedExpr> =
            call.target.as_deref().into_iter().chain(&call.args).collect();
        let is_null = |tree: &IdedExpr| tree.expr == ast::Expr::Literal(LiteralValue::Null);
        match (name, arguments.as_slice()) {
            (
                op::INDEX,
                [of, IdedExpr { expr: ast::Expr::Literal(LiteralValue::String(key)), .. }],
            ) => self.field(of, key.inner(), false, depth),
            // Only a null that is written out may be compared with a value of any type.
            (op::EQUALS | op::NOT_EQUALS, [left, right]) if is_null(left) || is_null(right) => {
                let other = if is_null(left) { right } else { left };
                let opened = self.reads.opened_stages.clone();
                let other = self.lower(other, depth)?;
                // Asking whether a stage ran reads none of its fields.
                if let Node::Root(Root::Stage(_)) = other {
                    self.reads.opened_stages = opened;
                }
                let test = Node::IsNull(Box::new(other));
                let not = |test| Node::Call(Function::Not, vec![test], OperandRules::default());
                Ok(if name == op::EQUALS { test } else { not(test) })
            }
            (op::LOGICAL_AND | op::LOGICAL_OR, [left, right]) => {
                let sides = Box::new([self.branch(left, depth)?, self.branch(right, depth)?]);
                Ok(Node::Logic { decisive: name == op::LOGICAL_OR, sides })
            }
            (op::CONDITIONAL, [test, yes, no]) => {
                let test = Box::new(self.branch(test, depth)?);
                let branches = Box::new([self.lower(yes, depth)?, self.lower(no, depth)?]);
                Ok(Node::Choice { test, branches })
            }
            (_, [left, right]) if let Some(operator) = Operator::named(name) => {
                let sides = [self.lower(left, depth)?, self.lower(right, depth)?];
                let rules = rules_of(&sides);
                Ok(Node::Binary(operator, Box::new(sides), rules))
            }
            _ => {
                let arguments = match arguments.as_slice() {
                    [page, rest @ ..] if name == "css" => [
                        vec![self.lower_page(page, depth)?],
                        self.lower_all(rest.iter().copied(), depth)?,
                    ]
                    .concat(),
                    _ => self.lower_all(arguments, depth)?,
                };
                let function = Function::resolve(name, &arguments, self.names)
                    .map_err(|(message, help)| self.error(message, name, help))?;
                // Both are numbers, so 36 hours would be read as noon on 2 January 1970.
                if let (Function::Get(_), [time, ..]) = (&function, arguments.as_slice())
                    && let Shape::Duration = Shape::of(time, self.names, &self.local_shapes)
                {
                    let help = "divide it, as in int(length / duration('1h'))".to_owned();
                    let message = format!("`{name}` takes a timestamp, and this is a duration");
                    return Err(self.error(message, name, Some(help)));
                }
                let rules = rules_of(&arguments);
                Ok(Node::Call(function, arguments, rules))
            }
        }
    }

    fn unsupported(&self, what: &str) -> SyntaxError {
        self.error(format!("CEL {what} are not supported"), "", None)
    }

    /// An error at the first place where `word` stands alone, or else over the whole expression.
    fn error(&self, message: impl Into<String>, word: &str, help: Option<String>) -> SyntaxError {
        let joins = |next: Option<char>| next.is_some_and(|c| c.is_alphanumeric() || c == '_');
        let mut places = self.source.match_indices(word).map(|(at, _)| at..at + word.len());
        let span = places.find(|place| {
            !word.is_empty()
                && !joins(self.source[..place.start].chars().next_back())
                && !joins(self.source[place.end..].chars().next())
        });
        SyntaxError { message: message.into(), help, span: span.unwrap_or(0..self.source.len()) }
    }
}
