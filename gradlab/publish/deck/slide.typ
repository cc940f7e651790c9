// The look of a slide. It follows the definitions of `ink`, `footer` and `body-area`.

#set page(width: 960pt, height: 540pt, margin: 0pt, fill: ink.paper)
#set text(size: 22pt, fill: ink.text)
#set par(leading: 0.62em, spacing: 1em)
#set list(spacing: 0.8em, marker: text(fill: ink.value, "•"))
#set enum(spacing: 0.8em)
#show heading: it => it.body

// The last resort, for what can be neither cut nor set in smaller type.
#let squeezed(width, height, body) = context {
  let whole = block(width: width, body)
  let excess = measure(whole).height / height
  if excess <= 1.001 { return whole }
  [#metadata(excess)<squeezed>]
  block(width: width, align(center, scale(100% / excess, reflow: true, align(start, whole))))
}

#let panel(x, y, width, height, size, body) = place(
  dx: x,
  dy: y,
  text(size: size, squeezed(width, height, body)),
)

// In the largest of these sizes at which it fits.
#let headline(width, height, sizes, body) = context {
  set par(leading: 0.4em)
  let sized(size) = block(width: width, text(size: size, weight: "bold", body))
  let size = sizes.find(size => measure(sized(size)).height <= height)
  squeezed(width, height, sized(if size == none { sizes.last() } else { size }))
}

#let slide(title, direction, bookmark, count, number, ..panels) = page({
  let (x, y, width, height) = body-area
  if bookmark != none { place(hide(text(size: 1pt, heading(bookmark)))) }
  let count = if count != none { text(0.6em, ink.quiet, weight: "regular", [#h(0.7em)#box(count)]) }
  place(dx: x, dy: 14pt, block(height: 50pt, {
    set text(fill: ink.value, dir: direction)
    align(bottom, headline(width, 46pt, (31pt, 27pt, 22pt, 18pt), title + count))
  }))
  place(dx: x, dy: 77pt, line(length: width, stroke: 0.8pt + ink.faint))
  panels.pos().join()
  place(bottom, dx: x, dy: -16pt, block(width: width, {
    set text(size: 13pt, fill: ink.quiet)
    grid(columns: (1fr, auto), gutter: 2em, layout(room => shrunk(footer, room.width)), number)
  }))
})

#let title-slide(above, title, direction, summary, author) = page({
  place(rect(width: 14pt, height: 100%, fill: ink.value))
  place(horizon, dx: 90pt, dy: -10pt, squeezed(780pt, 440pt, stack(
    spacing: 26pt,
    text(fill: ink.quiet, above),
    text(fill: ink.value, dir: direction, headline(780pt, 170pt, (52pt, 42pt, 32pt), title)),
    line(length: 100%, stroke: 0.8pt + ink.faint),
    text(size: 26pt, summary),
    text(fill: ink.quiet, author),
  )))
})

// A question and its answer.

#let barred(colour, body) = block(
  width: 100%,
  fill: colour.transparentize(91%),
  inset: (x: 0.6em, y: 0.55em),
  radius: 0.2em,
  body,
)
#let asked(body) = barred(ink.value, body)
#let answered(body) = barred(ink.gradient, body)
#let verdict(body) = text(fill: ink.gradient, dir: ltr, strong(body)) + h(0.6em, weak: true)

// `right` is none until the answer is shown. The right choice then gets a frame.
#let choice(number, right, body) = block(
  width: 100%,
  inset: (x: 0.6em, y: 0.2em),
  outset: (y: 0.2em),
  radius: 0.2em,
  stroke: if right == number { 1.5pt + ink.gradient },
  grid(columns: (1.3em, 1fr), text(fill: ink.gradient, strong(str(number) + ".")), body),
)

#let lit-line((indent, line)) = (
  indent,
  box(outset: (x: 0.15em, y: 0.25em), radius: 0.15em, stroke: 1.5pt + ink.gradient, line),
)
