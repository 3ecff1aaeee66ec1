/** Runs in the page. Each `.chart` holds its series in `data-series`, and is drawn when it comes near the screen. */
export const CHARTS = `
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 })
const wholeSteps = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((step) => [step, 2 * step, 5 * step])
const axis = { stroke: "#5b6472", font: "11px Inter, system-ui, sans-serif", ticks: { show: false }, grid: { show: false } }

const draw = (element) => {
  const { budget, colour, compactions, last, run, sizes } = JSON.parse(element.dataset.series)
  const readout = element.parentElement.querySelector(".readout")
  const resting = readout.textContent
  const peak = sizes.reduce((most, size) => Math.max(most, size), budget)
  const height = last ? 110 : 76
  // Labels need room: the budget always has one, and zero and the peak do when they are far enough from it.
  const labelled = [0, budget, peak].filter((size, at) => at === 1 || Math.abs(size - budget) > peak / 4)
  const points = { show: false, filter: () => compactions, size: 6, width: 0, fill: colour }

  const drawBudget = (chart) => {
    const { bbox, ctx } = chart
    const y = chart.valToPos(budget, "y", true)
    ctx.save()
    ctx.strokeStyle = "#dc2626"
    ctx.lineWidth = devicePixelRatio
    ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio])
    ctx.beginPath()
    ctx.moveTo(bbox.left, y)
    ctx.lineTo(bbox.left + bbox.width, y)
    ctx.stroke()
    ctx.restore()
  }
  const showCursor = ({ cursor: { idx } }) => {
    readout.textContent = idx == null
      ? resting
      : "#" + (idx + 1) + ": " + sizes[idx].toLocaleString("en-US") + (compactions.includes(idx) ? ", compacted" : " tokens")
  }

  const chart = new uPlot(
    {
      width: element.clientWidth,
      height,
      padding: [8, 14, last ? 0 : 6, 0],
      legend: { show: false },
      cursor: { y: false, sync: { key: String(run) } },
      scales: { x: { time: false }, y: { range: [0, 1.08 * peak] } },
      axes: [
        { ...axis, show: last, size: 24, label: "Request", labelSize: 16, labelFont: axis.font, incrs: wholeSteps },
        { ...axis, size: 48, splits: () => labelled, values: () => labelled.map((size) => short.format(size)) }
      ],
      series: [{}, { stroke: colour, fill: colour + "1f", width: 1.5, points }],
      hooks: { draw: [drawBudget], setCursor: [showCursor] }
    },
    [sizes.map((_, at) => at + 1), sizes],
    element
  )
  new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height })).observe(element)
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { isIntersecting, target } of entries) {
      if (!isIntersecting) continue
      nearScreen.unobserve(target)
      draw(target)
    }
  },
  { rootMargin: "2000px" }
)
for (const element of document.querySelectorAll(".chart")) nearScreen.observe(element)
`
