//! Walks a parsed template.

use std::rc::Rc;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, SmolStr, TemplateNode};

use super::budget::{Budget, MAX_DEPTH, MAX_OUTPUT_BYTES};
use super::functions::{self, Call};
use super::value::Map;
use super::{Result, Template, Value};

pub fn run(template: &Template, data: &Value, budget: &mut Budget) -> Result<String> {
    let mut run = Run {
        template,
        variables: vec![("$", data.clone())],
        budget,
        changed_dicts: Vec::new(),
        depth: 0,
        line: 1,
        output: String::new(),
    };
    let result = run.list(&template.body, data);
    // Emptying these frees dicts that hold themselves, and long chains without deep recursion.
    run.changed_dicts.iter().for_each(|dict| drop(dict.entries.take()));
    result.map(|_| run.output).map_err(|problem| format!("line {}: {problem}", run.line))
}

struct Run<'a> {
    template: &'a Template,
    variables: Vec<(&'a str, Value)>,
    budget: &'a mut Budget,
    changed_dicts: Vec<Rc<Map>>,
    depth: usize,
    line: usize,
    output: String,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Run<'a> {
    fn list(&mut self, list: &'a ListNode, dot: &Value) -> Result<Flow> {
        self.budget.spend(1 + list.nodes.len())?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!(
                "blocks and calls are nested deeper than the limit of {MAX_DEPTH}"
            ));
        }
        let mut results = list.nodes.iter().map(|node| self.node(node, dot));
        let stop = results.find(|result| *result != Ok(Flow::Next));
        self.depth -= 1;
        stop.unwrap_or(Ok(Flow::Next))
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Result<Flow> {
        match node {
            Node::Text(text) => self.write(&text.text),
            Node::Action(action) => match self.pipe(&action.pipe, dot)? {
                _ if !action.pipe.decl.is_empty() => Ok(Flow::Next),
                Value::Nil => self.write("<no value>"),
                value => self.budget.spend_on(&value).and_then(|()| self.write(&value.to_string())),
            },
            Node::If(branch) => self.scoped(|run| run.condition(branch, dot, false)),
            Node::With(branch) => self.scoped(|run| run.condition(branch, dot, true)),
            Node::Range(branch) => self.scoped(|run| run.range(branch, dot)),
            Node::Template(call) => self.include(call, dot),
            Node::List(list) => self.list(list, dot),
            Node::Define(_) => Ok(Flow::Next),
            Node::Break(_) => Ok(Flow::Break),
            Node::Continue(_) => Ok(Flow::Continue),
        }
    }

    fn write(&mut self, text: &str) -> Result<Flow> {
        if self.output.len() + text.len() > MAX_OUTPUT_BYTES {
            return Err(format!("its output is over the limit of {MAX_OUTPUT_BYTES} bytes"));
        }
        self.output += text;
        Ok(Flow::Next)
    }

    fn scoped(&mut self, block: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let declared = self.variables.len();
        let flow = block(self);
        self.variables.truncate(declared);
        flow
    }

    fn condition(&mut self, branch: &'a BranchNode, dot: &Value, moves_dot: bool) -> Result<Flow> {
        let value = self.pipe(&branch.pipe, dot)?;
        match &branch.else_body {
            _ if value.is_true() => self.list(&branch.body, if moves_dot { &value } else { dot }),
            Some(otherwise) => match &otherwise.nodes[..] {
                // A link of an else-if chain is not a level of nesting.
                [link @ (Node::If(_) | Node::With(_))] => self.node(link, dot),
                _ => self.list(otherwise, dot),
            },
            None => Ok(Flow::Next),
        }
    }

    fn range(&mut self, branch: &'a BranchNode, dot: &Value) -> Result<Flow> {
        let over = self.pipe(&branch.pipe, dot)?;
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &over {
            Value::List(items) => Box::new((0..).map(Value::Int).zip(items.iter().cloned())),
            Value::Map(map) => {
                let entries = map.entries.borrow().clone();
                self.budget.spend(entries.len())?;
                Box::new(entries.into_iter().map(|(key, value)| (Value::Text(key), value)))
            }
            Value::Int(count) if branch.pipe.decl.len() < 2 => {
                Box::new((0..*count).map(|index| (Value::Nil, Value::Int(index))))
            }
            Value::Int64(count) if branch.pipe.decl.len() < 2 => {
                Box::new((0..*count).map(|index| (Value::Nil, Value::Int64(index))))
            }
            Value::Nil => Box::new(std::iter::empty()),
            other => return Err(format!("cannot range over this {}", other.kind())),
        };
        let mut entries = entries.peekable();
        if let (None, Some(otherwise)) = (entries.peek(), &branch.else_body) {
            return self.list(otherwise, dot);
        }
        for (key, item) in entries {
            for (name, value) in branch.pipe.decl.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            if self.scoped(|run| run.list(&branch.body, &item))? == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn include(&mut self, call: &'a TemplateNode, dot: &Value) -> Result<Flow> {
        let body = self.template.definitions.get(&*call.name);
        let body = body.ok_or_else(|| format!("there is no template {:?}", call.name))?;
        let dot = call.pipe.as_ref().map_or(Ok(Value::Nil), |pipe| self.pipe(pipe, dot))?;
        let outer = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        let flow = self.list(body, &dot);
        self.variables = outer;
        flow
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        self.budget.spend(self.variables.len() / 16)?;
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| format!("there is no variable {name}"))
    }

    fn pipe(&mut self, pipe: &'a PipeNode, dot: &Value) -> Result<Value> {
        self.line = pipe.pos.line;
        let mut piped = None;
        for command in &pipe.commands {
            piped = Some(match command.args.split_first() {
                Some((Expr::Nil(_), _)) | None => return Err("a command is missing".into()),
                Some((first, rest)) => self.command(first, rest, piped, dot)?,
            });
        }
        let value = piped.ok_or("a command is missing")?;
        for name in &pipe.decl {
            if pipe.is_assign {
                *self.variable(name)? = value.clone();
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    fn command(
        &mut self,
        first: &'a Expr,
        rest: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        self.budget.spend(1)?;
        let (value, fields): (_, &[SmolStr]) = match first {
            Expr::Identifier(_, name) => return self.call(name, rest, piped, dot),
            Expr::Dot(_) => (dot.clone(), &[]),
            Expr::Field(_, fields) => (dot.clone(), fields),
            Expr::Variable(_, name, fields) => (self.variable(name)?.clone(), fields),
            Expr::Chain(_, inner, fields) => (self.operand(inner, dot)?, fields),
            Expr::Pipe(_, pipe) => (self.pipe(pipe, dot)?, &[]),
            Expr::String(_, text) => {
                self.budget.spend(text.len() / 64).map(|()| ((**text).into(), &[][..]))?
            }
            Expr::Number(_, Number::Int(number)) => (Value::Int(*number), &[]),
            Expr::Number(_, Number::Float(number)) => (Value::Float(*number), &[]),
            Expr::Number(_, Number::Uint(number)) => return Err(format!("{number} is too large")),
            Expr::Bool(_, value) => (Value::Bool(*value), &[]),
            Expr::Nil(_) => (Value::Nil, &[]),
        };
        let arguments = self.arguments(rest, piped, dot)?;
        let Some((last, path)) = fields.split_last() else {
            return if arguments.is_empty() { Ok(value) } else { Err(NOT_CALLABLE.into()) };
        };
        let owner = path.iter().try_fold(value, |value, name| field(&value, name, &[]))?;
        field(&owner, last, &arguments)
    }

    fn operand(&mut self, expression: &'a Expr, dot: &Value) -> Result<Value> {
        self.command(expression, &[], None, dot)
    }

    fn arguments(
        &mut self,
        given: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Vec<Value>> {
        given.iter().map(|expression| self.operand(expression, dot)).chain(piped.map(Ok)).collect()
    }

    fn call(
        &mut self,
        name: &str,
        given: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        if name == "and" || name == "or" {
            let mut last = None;
            for value in given.iter().map(|operand| self.operand(operand, dot)).chain(piped.map(Ok))
            {
                if last.insert(value?).is_true() == (name == "or") {
                    break;
                }
            }
            return last.ok_or_else(|| format!("{name} needs an argument"));
        }
        let values = self.arguments(given, piped, dot)?;
        let (budget, changed_dicts) = (&mut *self.budget, &mut self.changed_dicts);
        functions::call(name, Call { values: &values, budget, changed_dicts })
            .map_err(|problem| format!("{name}: {problem}"))
    }
}

const NOT_CALLABLE: &str = "only a function takes arguments";

fn field(owner: &Value, name: &str, arguments: &[Value]) -> Result<Value> {
    match owner {
        Value::Version(version) => functions::version_method(version, name, arguments),
        _ if !arguments.is_empty() => Err(NOT_CALLABLE.into()),
        Value::Map(map) => {
            let value = map.entries.borrow().get(name).cloned();
            value.ok_or_else(|| {
                format!("there is no .{name} here; a template sees only what matched")
            })
        }
        other => Err(format!("a {} has no field {name}", other.kind())),
    }
}
