//! Finds unknown functions and variables when a template is loaded, as Go does.

use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use super::{Result, functions};

pub fn names(body: &ListNode) -> Result<()> {
    Checker { variables: vec!["$"], in_range: false }.list(body)
}

struct Checker<'a> {
    variables: Vec<&'a str>,
    in_range: bool,
}

impl<'a> Checker<'a> {
    fn list(&mut self, list: &'a ListNode) -> Result<()> {
        list.nodes.iter().try_for_each(|node| self.node(node))
    }

    fn node(&mut self, node: &'a Node) -> Result<()> {
        match node {
            Node::List(list) => self.list(list),
            Node::Action(action) => self.pipe(&action.pipe),
            Node::Template(call) => call.pipe.iter().try_for_each(|pipe| self.pipe(pipe)),
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                let (declared, in_range) = (self.variables.len(), self.in_range);
                self.pipe(&branch.pipe)?;
                self.in_range |= matches!(node, Node::Range(_));
                self.list(&branch.body)?;
                self.in_range = in_range;
                branch.else_body.iter().try_for_each(|list| self.list(list))?;
                self.variables.truncate(declared);
                Ok(())
            }
            Node::Break(at) | Node::Continue(at) if !self.in_range => {
                Err(format!("line {}: break and continue belong inside a range", at.line))
            }
            _ => Ok(()),
        }
    }

    fn pipe(&mut self, pipe: &'a PipeNode) -> Result<()> {
        self.variables.extend(pipe.decl.iter().map(|name| name.as_str()));
        let mut expressions = pipe.commands.iter().flat_map(|command| &command.args);
        expressions.try_for_each(|expression| self.expression(expression))
    }

    fn expression(&mut self, expression: &'a Expr) -> Result<()> {
        let problem = match expression {
            Expr::Pipe(_, pipe) => return self.pipe(pipe),
            Expr::Chain(_, inner, _) => return self.expression(inner),
            Expr::Identifier(_, name) if name != "and" && name != "or" => {
                functions::find(name).err()
            }
            Expr::Variable(_, name, _) if !self.variables.contains(&name.as_str()) => {
                Some(format!("there is no variable {name}"))
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| Err(format!("line {}: {problem}", expression.pos().line)))
    }
}
