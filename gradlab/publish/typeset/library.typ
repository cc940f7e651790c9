// What formulas.py and markdown.py call. Whatever is too wide shrinks or breaks, and is never cut.

#let code-font = "DejaVu Sans Mono"
#let hebrew-font = (name: "Libertinus Serif", covers: regex("\p{Hebrew}"))
#let tint(share) = text.fill.transparentize(100% - share)
// It tells a document that wants to know how far something had to shrink.
#let shrinking(factor) = [#metadata(factor)<shrunk>]
#let shrunk(body, width) = {
  let factor = calc.min(1, width / calc.max(measure(body).width, 1pt))
  shrinking(factor)
  text(size: factor * 1em, body)
}

// Mathematics

#let letter(sign) = [#symbol(sign)]
#let align-point = $&$.body
#let nothing = math.class("normal", box())
#let boxed(body) = context box(
  stroke: 0.05em + text.fill,
  inset: 0.3em,
  math.equation(block: true, body),
)

#let formula(body) = math.equation(body)

// `clauses` are the same formula, cut where a line may break.
#let displayed(whole, clauses) = block(width: 100%, layout(room => {
  let set-out(body) = box(math.equation(block: true, body))
  let lines = (whole,)
  if 0.85 * measure(set-out(whole)).width > room.width and clauses.len() > 1 {
    lines = (clauses.first(),)
    for clause in clauses.slice(1) {
      if measure(set-out(lines.last() + clause)).width <= room.width {
        lines.last() += clause
      } else {
        lines.push(nothing + clause)
      }
    }
  }
  set text(dir: ltr)
  stack(spacing: 0.6em, ..lines.map(line => align(center, shrunk(set-out(line), room.width))))
}))

// Code

#let code(body) = text(font: code-font, size: 0.82em, dir: ltr, body)

// Each line is (its indent in letters, its content). `widest` is the most letters in a line.
#let listing(widest, ..lines) = context block(
  width: 100%,
  fill: tint(5%),
  inset: 0.55em,
  radius: 0.2em,
  layout(room => {
    let natural = measure(code("0" * (widest + 1))).width
    shrinking(room.width / natural)
    set text(size: 1em * calc.clamp(room.width / natural, 0.75, 0.95), dir: ltr)
    set par(leading: 0.5em, spacing: 0.5em, justify: false)
    set align(left)
    let advance = measure(code("0")).width
    for (indent, line) in lines.pos() {
      let hang = calc.min((indent + 4) * advance, room.width / 2)
      par(hanging-indent: hang, box(height: 0.62em) + code(line))
    }
  }),
)

// Blocks

#let quoted(body) = context {
  let side = if text.dir == rtl { "right" } else { "left" }
  block(width: 100%, stroke: ((side): 0.12em + tint(35%)), inset: ((side): 0.8em, y: 0.25em), body)
}

#let divider-line() = context line(length: 100%, stroke: 0.04em + tint(35%))

// Columns share the room as a browser's do. `words` has, for each, what cannot break.
#let tabled(aligns, words, head, ..rows) = block(width: 100%, layout(room => {
  let head = head.map(strong)
  let rows = rows.pos()
  let gap = 0.5em
  let widest(cells) = calc.max(0pt, ..cells.map(cell => measure(cell).width)) + 2.1 * gap.to-absolute()
  let most = range(head.len()).map(x => widest((head, ..rows).map(row => row.at(x))))
  let least = words.zip(most).map(((own, full)) => calc.min(widest(own.map(strong)), full))
  let size = calc.min(1, calc.max(room.width / most.sum(), 0.85), room.width / least.sum())
  let slack = calc.max(most.sum() - least.sum(), 0.01pt)
  let share = calc.clamp((room.width / size - least.sum()) / slack, 0, 1)
  shrinking(calc.min(size, room.width / most.sum() + 0.2))
  set text(size: size * 1em)
  align(center, table(
    columns: least.zip(most).map(((low, high)) => size * (low + share * (high - low))),
    align: aligns,
    inset: (x: gap, y: 0.4em),
    stroke: none,
    table.hline(stroke: 0.06em + text.fill),
    table.header(..head),
    table.hline(stroke: 0.03em + text.fill),
    ..rows.flatten(),
    table.hline(stroke: 0.06em + text.fill),
  ))
}))

// A diagram with no ground of its own is drawn for white paper. A small one is not blown up.
#let picture(file, description, tallest) = block(width: 100%, breakable: false, layout(room => {
  let natural = measure(image(file))
  let wanted = calc.min(tallest.to-absolute() / natural.height, text.size / 7pt)
  let zoom = calc.min(room.width / natural.width, wanted)
  shrinking(zoom / wanted + 0.1)
  set align(center)
  block(fill: white, below: 0.5em, image(file, alt: description, width: zoom * natural.width))
  if description != "" { text(size: 0.8em, description) }
}))
