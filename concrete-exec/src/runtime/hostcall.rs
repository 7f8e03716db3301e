//! Calls to the host as AMD's device library makes them, which is how HIP and Triton print.
//!
//! A wave takes a packet from a stack of free ones, fills in eight words for each active lane, pushes the packet on a
//! stack of ready ones, and rings a doorbell with `s_sendmsg`. Then it waits for the host to clear a flag, reads its
//! answer, and puts the packet back. A message that is longer than a packet comes in several.

use rustc_hash::FxHashMap;

use super::format::{Words, format};
use super::{Sink, Stream};
use crate::Cause;
use crate::memory::{HOSTCALL, Storage, address_of};
use crate::observer::each_lane;

// The places of things, in 64-bit words. The first are fixed by the library, and point at the rest.
const TO_HEADERS: usize = 0;
const TO_PAYLOADS: usize = 1;
const TO_DOORBELL: usize = 2;
const FREE: usize = 3;
const READY: usize = 4;
/// The one packet's header: a link, the active lanes, and then the service with the flag in its upper half.
const HEADER: usize = 8;
/// The signal. Its third word says where to leave a note, and the wave sends its message only if there is such a place.
const DOORBELL: usize = 16;
const MAILBOX: usize = 24;
const PAYLOAD: usize = 32;
const WORDS_A_LANE: usize = 8;

const PRINTF: u32 = 2;
// The first word of a lane's payload has these flags, how many words follow, and the number of the message.
const BEGINS: u64 = 1;
const ENDS: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const NUMBER_SHIFT: u32 = 8;
/// The rest of a longer message is dropped.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(super) struct Hostcall {
    memory: Storage,
    /// The messages that have begun and not ended. A message's number is its lane's, since a lane has one at a time.
    open: FxHashMap<u64, Vec<u8>>,
}

impl Hostcall {
    pub(super) fn new() -> Box<Hostcall> {
        let mut words = [0u64; PAYLOAD + 64 * WORDS_A_LANE];
        for (from, to) in
            [(TO_HEADERS, HEADER), (TO_PAYLOADS, PAYLOAD), (TO_DOORBELL, DOORBELL), (DOORBELL + 2, MAILBOX)]
        {
            words[from] = address_of(HOSTCALL) + 8 * to as u64;
        }
        // With one packet, the whole of a link is a tag, and 0 means none.
        words[FREE] = 1;
        Box::new(Hostcall { memory: Storage::copy_of(bytemuck::cast_slice(&words)), open: FxHashMap::default() })
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        self.memory.bytes_mut()
    }

    pub(super) fn answer(&mut self, sink: Sink<'_>) -> Result<bool, Cause> {
        let words: &mut [u64] = bytemuck::cast_slice_mut(self.memory.bytes_mut());
        if std::mem::take(&mut words[READY]) == 0 {
            return Ok(false);
        }
        let service = words[HEADER + 2] as u32;
        if service != PRINTF {
            let why = format!("the kernel asks the host for service {service}, and only printf is supported");
            return Err(Cause::Unsupported(why));
        }
        for lane in each_lane(words[HEADER + 1]) {
            let payload = &mut words[PAYLOAD + lane as usize * WORDS_A_LANE..][..WORDS_A_LANE];
            let (flags, length) = (payload[0], (payload[0] >> LENGTH_SHIFT & 7) as usize);
            let number = if flags & BEGINS != 0 { lane.into() } else { (flags >> NUMBER_SHIFT) % 64 };
            let mut message = self.open.remove(&number).filter(|_| flags & BEGINS == 0).unwrap_or_default();
            message.extend_from_slice(bytemuck::cast_slice(&payload[1..=length]));
            message.truncate(MAX_MESSAGE_BYTES);
            payload[0] = if flags & ENDS != 0 {
                let mut words = Words(&message);
                let stream = Stream::of(words.word().unwrap_or(0));
                let text = format(&words.string().unwrap_or_default(), &mut words);
                sink(stream, &text);
                text.len() as u64
            } else {
                self.open.insert(number, message);
                number << NUMBER_SHIFT
            };
        }
        words[HEADER + 2] = service.into();
        Ok(true)
    }
}
