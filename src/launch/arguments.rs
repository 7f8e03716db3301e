//! Turns a launch file's arguments into buffers and bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use waveproof_concrete_exec::{Buffer, Device, Launch};

use super::element::Element;
use super::file::{Argument, BufferArgument, Contents, contents, extent};

pub(super) struct Placed {
    /// `arg2`, or `arg2.1` for a field of a struct.
    pub(super) name: String,
    pub(super) buffer: Buffer<u8>,
    pub(super) element: Element,
    pub(super) expected: Option<Vec<u8>>,
    pub(super) tolerance: Option<(f64, f64)>,
}

pub(super) struct Arguments<'a> {
    /// Gives the bytes of a file that the launch file names.
    pub(super) read: &'a dyn Fn(&Path) -> Result<Vec<u8>, crate::Error>,
    pub(super) device: Device<'static>,
    pub(super) buffers: Vec<Placed>,
}

impl Arguments<'_> {
    pub(super) fn launch(&mut self, file: &Contents) -> Result<Launch> {
        let workgroup = extent("workgroup", &file.workgroup)?;
        let launch = match (&file.grid, &file.work_items) {
            (Some(grid), None) => Launch::new(extent("grid", grid)?, workgroup),
            (None, Some(items)) => Launch::of_work_items(extent("work_items", items)?, workgroup),
            _ => bail!("give either `grid`, in workgroups, or `work_items`"),
        };
        let launch = file.stack_bytes.into_iter().fold(launch.dynamic_lds(file.dynamic_lds), Launch::stack_bytes);
        file.args
            .iter()
            .enumerate()
            .try_fold(launch, |launch, (position, argument)| self.pass(launch, position, argument))
    }

    fn pass(&mut self, launch: Launch, position: usize, argument: &Argument) -> Result<Launch> {
        let name = format!("arg{position}");
        let passed = match argument {
            Argument::Buffer(buffer) => self.place(name, buffer).map(|buffer| launch.buffer(buffer)),
            Argument::Local { bytes } => Ok(launch.local(*bytes)),
            _ => self.by_value(name, argument).map(|(bytes, align)| launch.bytes(&bytes, align)),
        };
        passed.with_context(|| format!("argument {position}"))
    }

    /// The bytes and the alignment, with structs laid out as in C.
    fn by_value(&mut self, name: String, argument: &Argument) -> Result<(Vec<u8>, usize)> {
        match argument {
            Argument::Buffer(buffer) => Ok((self.place(name, buffer)?.address().to_le_bytes().to_vec(), 8)),
            Argument::Scalar { element, value: Value::Array(values) } => {
                let parts = values.iter().map(|value| element.encode(value)).collect::<Result<Vec<_>>>()?;
                Ok((parts.concat(), element.size()))
            }
            Argument::Scalar { element, value } => Ok((element.encode(value)?, element.size())),
            Argument::Struct { fields, packed } => {
                let (mut bytes, mut largest) = (Vec::new(), 1);
                for (position, field) in fields.iter().enumerate() {
                    let (part, align) = self
                        .by_value(format!("{name}.{position}"), field)
                        .with_context(|| format!("field {position}"))?;
                    let align = if *packed { 1 } else { align };
                    bytes.resize(bytes.len().next_multiple_of(align), 0);
                    bytes.extend(part);
                    largest = largest.max(align);
                }
                bytes.resize(bytes.len().next_multiple_of(largest), 0);
                Ok((bytes, largest))
            }
            Argument::Local { .. } => bail!("a struct cannot hold a `local` pointer"),
        }
    }

    fn place(&mut self, name: String, argument: &BufferArgument) -> Result<Buffer<u8>> {
        let &BufferArgument { element, rtol, atol, .. } = argument;
        let read =
            |file: &Option<PathBuf>| file.as_ref().map(|file| contents(file, (self.read)(file)?, element)).transpose();
        let (input, expected) = (read(&argument.input)?, read(&argument.expected)?);
        let given = [("input", &input), ("expected", &expected)];
        let mut sizes = given.map(|(key, bytes)| Some((key, bytes.as_ref()?.len() as u64))).into_iter().flatten();
        let size = argument
            .bytes
            .or_else(|| Some(sizes.next()?.1))
            .context("a buffer needs `bytes`, `input` or `expected`")?;
        if let Some((key, other)) = sizes.find(|&(_, other)| other != size) {
            bail!("the buffer has {size} bytes, and its `{key}` file has {other}");
        }
        ensure!(size % element.size() as u64 == 0, "{size} bytes are no whole number of {} elements", element.name());
        let buffer = match input {
            Some(input) => self.device.upload(&input)?,
            None => self.device.allocate(usize::try_from(size)?)?,
        };
        let tolerance = rtol.or(atol).map(|_| (rtol.unwrap_or(0.0), atol.unwrap_or(0.0)));
        self.buffers.push(Placed { name, buffer, element, expected, tolerance });
        Ok(buffer)
    }
}
