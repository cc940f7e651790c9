// The layout of a worksheet and of its key. sheet.py fills it in.

#import "library.typ": *

#let grey = luma(90)
#let margin = 18mm
#let not-for-problems = 68mm // The margins, the title and the line for a name.
#let caption-width = 5.2em
#let remark(body) = text(size: 9pt, fill: grey, body)
#let hairline = 0.4pt + luma(130)

#let worksheet(paper, title, body) = {
  set document(title: title)
  set page(paper: paper, margin: (rest: margin, bottom: 20mm))
  set text(size: 10.5pt)
  set block(spacing: 0.9em)
  set math.mat(align: right)
  body
}

#let line-to-write-on(width) = box(width: width, height: 0pt, stroke: (bottom: 0.5pt))

// Its pages are counted from 1, since each variant is handed out alone.
#let variant(number, title, seed, is-key, ..problems) = {
  let name = [Variant #number]
  let end = label("end-" + str(number))
  set page(footer: context {
    set text(size: 8.5pt, fill: grey)
    [#if is-key [Answer key · ]#name · seed #seed]
    h(1fr)
    [Page #counter(page).display() of #counter(page).at(end).first()]
  })
  counter(page).update(1)
  grid(
    columns: (1fr, auto),
    column-gutter: 1.5em,
    align: horizon,
    text(size: 16pt, weight: "bold", title),
    box(stroke: 0.7pt, inset: (x: 0.7em, y: 0.55em), strong(if is-key [Answer key · #name] else { name })),
  )
  if not is-key {
    v(1em)
    [Name #line-to-write-on(3fr) #h(1.5em) Date #line-to-write-on(1fr)]
    v(0.2em)
  }
  problems.pos().join()
  [#metadata(none)#end]
}

// One that fits a page is not cut, and has what it can of `room` to work in. A key has no room.
#let problem(number, room, prompt, statement, ..parts) = {
  let body = {
    block(sticky: true, breakable: false, {
      line(length: 100%, stroke: 0.7pt)
      block(if number == none { prompt } else [#strong[#number.] #prompt])
      statement
    })
    parts.pos().join()
  }
  if room == none { return block(width: 100%, above: 1.4em, body) }
  context {
    let spare = page.height - not-for-problems - measure(body, width: page.width - 2 * margin).height
    let room = if spare < 0pt { room / 2 } else { calc.min(room, spare) }
    block(width: 100%, breakable: spare < 0pt, above: 1.2em, {
      body
      if room > 8mm { block(height: room, breakable: false, spacing: 0pt, pad(top: 1em, remark(emph[Working]))) }
    })
  }
  v(1fr)
}

// Inline, so that it shares a baseline, but with fractions at their full size.
#let side(body) = math.equation(math.display(body))
#let fitted(body, width) = box(shrunk(body, width))

// It breaks before an equals sign, and what is still too wide shrinks.
#let equation(..sides) = layout(room => {
  let (left, ..others) = sides.pos()
  let indent = measure(side(left)).width
  set text(top-edge: "bounds", bottom-edge: "bounds")
  par(hanging-indent: indent, leading: 0.7em, {
    box(side(left))
    for each in others {
      fitted(side(nothing + $=$.body + each), room.width - indent - 2pt)
      sym.zws
    }
  })
})

// Short equations or blanks, as many to a line as fit.
#let flowing(..items) = layout(room => {
  set text(top-edge: "bounds", bottom-edge: "bounds")
  par(leading: 1em, items.pos().map(each => fitted(each, room.width)).join(h(2em, weak: true) + sym.zws))
})
#let stated(left, right) = side(left + $=$.body + right)

// A part with its caption in the margin.
#let captioned(caption, body) = block(above: 1.1em, breakable: false, grid(
  columns: (caption-width, 1fr),
  align: horizon,
  remark(emph(caption)), body,
))

#let section(caption) = block(sticky: true, above: 1.3em, below: 0.8em, strong(caption))

// The wires of one part run on into the next.
#let drawing(..parts) = block(width: 100%, spacing: 1.2em, align(center, block({
  for (file, width) in parts.pos() { block(spacing: 0pt, align(left, image(file, width: width))) }
})))

#let blank(left, rows, columns) = {
  let cell = box(width: 14mm, height: 7.5mm, stroke: hairline, radius: 1pt, baseline: 2.8mm)
  let cells = math.mat(delim: "[", gap: 0.25em, ..((cell,) * columns,) * rows)
  stated(left, cells)
}

#let formula-blank(left) = block(above: 2em, [#left #line-to-write-on(1fr)])

// Each row is (its remark, its equation). They stay on one page.
#let steps(..rows) = block(breakable: false, spacing: 0pt, stroke: (top: 0.3pt + luma(190)), grid(
  columns: (22%, 1fr),
  align: horizon,
  inset: (x, y) => (y: 0.4em, right: if x == 0 { 0.8em } else { 0pt }),
  ..rows.pos().map(((why, body)) => (remark(why), body)).flatten(),
))
#let listed(..equations) = for each in equations.pos() {
  block(breakable: false, inset: (left: caption-width), spacing: 0.8em, each)
}
#let through(op) = layout(room => [through #fitted(formula(op), room.width)])

#let answers(body) = block(width: 100%, stroke: 0.7pt, inset: 0.7em, above: 1.1em, breakable: false, body)
