//! tmp
use std::io::*;
use waveproof_encoding::*;
use waveproof_semantics::*;
fn main(){ let a:Vec<String>=std::env::args().collect(); let arch:Arch=a[2].parse().unwrap(); let c=Codec::new(waveproof_snapshots::isa(arch),a[3].parse().unwrap());
let mut o=BufWriter::new(stdout());
for l in stdin().lines(){let l=l.unwrap(); let mut b=vec![];
 if a[1]=="asm"{ match c.parse(&l){Ok(i)=>{ let mut s=String::new(); match c.encode(&i,&mut b){Ok(())=>push_hex(&mut s,&b),Err(e)=>s=format!("ERR ENCODE {e}")}; writeln!(o,"{s}")},Err(e)=>writeln!(o,"ERR {e} @{}",&l[e.span.start..e.span.end])}.unwrap()}
 else{parse_hex(&l,&mut b).unwrap(); match c.decode_well_formed(&b,0){Ok(i)=>writeln!(o,"{}\t{}",c.print(&i),i.size()),Err(e)=>writeln!(o,"ERR {e}\t{}",c.decode(&b,0).map_or(12,|i|i.size()))}.unwrap()}}}
