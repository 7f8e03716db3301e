//! Our own files: constants, helpers, and declarations about instructions.

use std::collections::BTreeMap;

use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use waveproof_semantics::definition::{Body, Function};

use crate::ast::{Block, Declaration, Expr, Form, FunctionItem, Item};
use crate::error::{Error, Result};
use crate::lower::{Context, Lowerer};
use crate::parse::parse_items;
use crate::types::{Signature, Ty};

/// The constants and functions that pseudocode can use. Files are numbered in the order in which they were added.
#[derive(Clone, Debug, Default)]
pub struct Module {
    constants: BTreeMap<String, Expr>,
    lambdas: BTreeMap<String, (Vec<String>, Block)>,
    functions: BTreeMap<String, (usize, FunctionItem)>,
    files: usize,
}

impl Module {
    /// Adds a file's constants and functions, and gives back its declarations.
    pub fn add_file(&mut self, text: &str) -> Result<Vec<Declaration>> {
        let mut declarations = Vec::new();
        self.files += 1;
        for item in parse_items(text)? {
            match item {
                Item::Constant(name, value) if self.constants.contains_key(&name) => {
                    return Err(value.span.error(format!("`{name}` is defined twice")));
                }
                Item::Constant(name, value) => drop(self.constants.insert(name, value)),
                Item::Lambda(name, span, parameters, body) => {
                    if self.lambdas.insert(name.clone(), (parameters, body)).is_some() {
                        return Err(span.error(format!("`{name}` is defined twice")));
                    }
                }
                Item::Function(function) => self.add(function)?,
                Item::Declaration(declaration) => declarations.push(declaration),
            }
        }
        Ok(declarations)
    }

    /// Makes the body of a declaration in the latest file a function with `u32` parameters, named by its label.
    pub fn add_declared(&mut self, declaration: &Declaration, parameters: &[String]) -> Result<()> {
        self.add(FunctionItem {
            name: declaration.label.clone(),
            parameters: parameters.iter().map(|name| (name.clone(), Ty::U32)).collect(),
            result: None,
            body: declaration.body.clone().unwrap_or_default(),
            span: declaration.span,
        })
    }

    fn add(&mut self, function: FunctionItem) -> Result<()> {
        if self.functions.contains_key(&function.name) {
            return Err(function.span.error(format!("`{}` is defined twice", function.name)));
        }
        self.functions.insert(function.name.clone(), (self.files.saturating_sub(1), function));
        Ok(())
    }

    pub(crate) fn constant(&self, name: &str) -> Option<&Expr> {
        self.constants.get(name)
    }

    pub(crate) fn lambda(&self, name: &str) -> Option<&(Vec<String>, Block)> {
        self.lambdas.get(name)
    }

    pub(crate) fn signature(&self, name: &str) -> Option<Signature> {
        let (_, function) = self.functions.get(name)?;
        Some(Signature { parameters: function.parameters.iter().map(|&(_, ty)| ty).collect(), result: function.result })
    }

    /// Lowers every function, in the order of the text. Each result, and the error, comes with its file's number.
    pub fn lower_functions(&self) -> std::result::Result<Vec<(usize, Function)>, (usize, Error)> {
        let mut calls = DiGraphMap::<&str, ()>::new();
        for (name, (_, function)) in &self.functions {
            calls.add_node(name);
            function.body.any(&mut |expr| {
                if let Form::Call(callee) = &expr.form
                    && let Some((callee, _)) = self.functions.get_key_value(callee)
                {
                    calls.add_edge(callee, name, ());
                }
                false
            });
        }
        // Callees come first, so that a mistake is reported where it is and not where its function is used.
        let order = toposort(&calls, None).map_err(|cycle| {
            let (file, function) = &self.functions[cycle.node_id()];
            (*file, function.span.error(format!("`{}` calls itself, so it cannot be inlined", function.name)))
        })?;
        let mut lowered = BTreeMap::new();
        for (file, item) in order.into_iter().map(|name| &self.functions[name]) {
            let body = Lowerer::new(self, &Context::default()).function(item).map_err(|error| (*file, error))?;
            let parameters = item.parameters.iter().map(|(_, ty)| ty.lowered()).collect();
            let function = Function { name: item.name.clone(), parameters, result: item.result.map(Ty::lowered), body };
            lowered.insert((*file, item.span.start), function);
        }
        Ok(lowered.into_iter().map(|((file, _), function)| (file, function)).collect())
    }

    /// Lowers blocks that run one after the other as the body of one instruction. An error comes with the number
    /// of its block.
    pub fn lower_instruction(
        &self,
        blocks: &[&Block],
        context: &Context<'_>,
    ) -> std::result::Result<Body, (usize, Error)> {
        let mut lowerer = Lowerer::new(self, context);
        for (number, block) in blocks.iter().enumerate() {
            lowerer.top_level(block).map_err(|error| (number, error))?;
        }
        Ok(lowerer.finish())
    }
}
