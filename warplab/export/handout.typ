// The look of a PDF handout. pdf.py defines `settings` before this file, and adds the body after it.

#let blue = rgb("#0B5C8F")
#let grey = luma(105)
#let hairline = 0.4pt + luma(185)
#let mono = ("DejaVu Sans Mono", "DejaVu Sans", settings.cjk)

// Weight and slant repeat the colours, for grey print.
#let styles = (
  keyword: (fill: blue, weight: "bold"),
  type: (fill: rgb("#00705A")),
  name: (weight: "bold"),
  string: (fill: rgb("#A04000")),
  number: (fill: rgb("#8A3A78")),
  comment: (fill: luma(95), style: "oblique"),
)

#let may-break = box()
#let horizontalrule = line(length: 100%, stroke: hairline)
#let lead-in(body) = block(sticky: true, layout(size => {
  block(breakable: measure(body, width: size.width).height > 65mm, body)
}))
#let ending(body) = layout(size => {
  block(breakable: measure(body, width: size.width).height > 130mm, body)
})
#let picture(file, share) = box(image(file, width: share))

#let lesson(title) = {
  pagebreak(weak: true)
  metadata((lesson: title))
}

// Rows are (margin, runs), and come wrapped to `columns`.
#let listing(columns, kind, rows) = block(sticky: kind == "leading" and rows.len() <= 24, layout(size => {
  let shaded = kind != "text"
  let gutter = 19pt
  let type = calc.min(8.4pt, (size.width - gutter - 4pt) / columns / 0.602)
  set text(font: mono, size: type, ligatures: false, cjk-latin-spacing: none)
  set par(justify: false)
  block(
    width: 100%,
    fill: if shaded { luma(246) },
    stroke: if not shaded { (left: 0.8pt + luma(205)) },
    inset: (y: if shaded { 5pt } else { 2pt }),
    radius: if shaded { 2pt } else { 0pt },
    breakable: rows.len() > if kind == "leading" { 24 } else { 16 },
    for (index, (margin, runs)) in rows.enumerate() {
      let stays = (index < 3 or index >= rows.len() - 4) and index < rows.len() - 1
      block(spacing: 0pt, height: 1.38em, inset: (top: 0.3em), sticky: stays, {
        place(box(width: gutter - 5pt, align(right, text(0.8em, luma(140), baseline: 0.15em, margin))))
        let row = runs.map(((style, run)) => text(..styles.at(style, default: (:)), run)).join()
        place(dx: gutter, box(width: 200%, row))
      })
    },
  )
}))

// At least three lines stay on each side of a break.
#let room(lines) = block(width: 100%, breakable: lines >= 6, above: 0.5em, below: 1.4em, {
  for index in range(lines) {
    let stays = (index < 2 or index >= lines - 3) and index < lines - 1
    block(width: 100%, height: 7.5mm, spacing: 0pt, stroke: (bottom: hairline), sticky: stays)
  }
})

// A short box stays on one page.
#let callout(body, ..look) = layout(size => {
  let whole = block.with(width: 100%, inset: (x: 10pt, y: 8pt), ..look)
  whole(breakable: measure(whole(body), width: size.width).height > 65mm, body)
})
#let aside(body) = callout(body, stroke: (left: 2pt + luma(170)))
#let predict(body) = callout(body, stroke: 0.7pt + blue, radius: 3pt)
#let answer(body) = callout(body, stroke: (left: 2.5pt + rgb("#D55E00")), inset: (left: 10pt, y: 4pt))
#let note(body) = callout(body, stroke: (left: 2pt + luma(170)), inset: (x: 9pt, y: 4pt))
#let output(body) = {
  set text(size: 9.8pt)
  body
}

#let running-title = context {
  let starts = query(metadata).filter(start => start.location().page() <= here().page())
  if starts != () and starts.last().location().page() < here().page() {
    starts.last().value.lesson
  }
}

#set document(title: settings.title)
#set page(
  paper: settings.paper,
  margin: (x: 18mm, top: 22mm, bottom: 20mm),
  numbering: "1",
  header: text(9pt, grey, grid(
    columns: (1fr, auto),
    running-title, if settings.solutions [*With solutions*],
  )),
  footer: context text(9pt, grey)[Warplab #h(1fr) #counter(page).display("1 / 1", both: true)],
)
#set text(font: ("Libertinus Serif", "DejaVu Sans", settings.cjk), size: 11pt, lang: settings.language)
#set par(leading: 0.62em, spacing: 1em)
#set block(spacing: 1em)
#set list(indent: 0.6em)
#set enum(indent: 0.6em)
#show math.equation: set text(font: ("New Computer Modern Math", settings.cjk))
#show raw: set text(font: mono, size: 1.02em)
#show link: set text(fill: blue)

// Chinese has no italics: it stresses a character with a dot beneath. Some of its fonts lack bold.
#let chinese = regex("[\\p{Han}\\p{Hiragana}\\p{Katakana}\\p{Hangul}]+")
#let dots = (thickness: 0.15em, cap: "round", dash: (array: (0pt, 1em), phase: 0.5em))
#show emph: it => {
  show chinese: underline.with(stroke: dots, offset: 0.3em, evade: false)
  it
}
#show strong: it => {
  show chinese: set text(stroke: if not settings.cjk-has-bold { 0.03em })
  it
}

#show heading: set text(fill: blue)
#show heading: set block(above: 1.6em, below: 0.8em)
#show heading.where(level: 1): set text(size: 21pt)
#show heading.where(level: 1): set block(width: 100%, inset: (bottom: 9pt), stroke: (bottom: 1pt + blue))
#show heading.where(level: 2): set text(size: 14.5pt)
#show heading.where(level: 3): set text(size: 12pt)

#set table(stroke: (_, y) => if y > 0 { (top: 0.3pt + luma(215)) }, inset: (x: 5pt, y: 4pt))
#set table.hline(stroke: 0.5pt)
#show table: set text(size: 9.3pt, number-width: "tabular")
#show table: set align(left)
#show table.cell.where(y: 0): set text(weight: "bold")
#set figure(numbering: none)
#show figure.caption: set text(size: 9pt, fill: luma(70))
#show table: it => block(stroke: (y: 0.8pt), it)
#show figure: set block(breakable: true)
#show figure: it => block(spacing: 1.2em, layout(size => {
  block(width: 100%, breakable: measure(it, width: size.width).height > 80mm, it)
}))

#if settings.bound {
  page(header: none, footer: none, align(horizon, {
    text(44pt, blue, weight: "bold", settings.title)
    block(above: 18pt, line(length: 100%, stroke: 1pt + blue))
    text(18pt, settings.subtitle)
    if settings.solutions { block(above: 2em, text(13pt, grey)[With hints and solutions]) }
    v(60mm)
  }))
  show outline.entry.where(level: 1): set block(above: 1.3em)
  show outline.entry.where(level: 1): set text(weight: "bold")
  show link: set text(fill: black)
  outline(depth: 2, indent: 1em)
}
