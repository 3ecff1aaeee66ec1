/** What the demo prints: a gauge for each request, and what each compaction removed. */
import type { ContextUsage, Events } from "effect-compaction"

const BAR = 24
const LISTED = 4

const coloured = process.stdout.isTTY && process.stdout.hasColors()
const paint = (code: number) => (text: string) => (coloured ? `\x1b[${code}m${text}\x1b[0m` : text)
const [bold, dim, red, green, yellow, cyan] = [paint(1), paint(2), paint(31), paint(32), paint(33), paint(36)]

/** Text from a file or a model, with whatever a terminal would act on spelt out. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`
  })

const brief = (text: string, length: number): string => {
  const characters = [
    ...printable(
      text
        .trim()
        .slice(0, 4 * length)
        .replace(/\s+/g, " ")
    )
  ]
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("")
}

export const number = (value: number): string => value.toLocaleString("en-US")
const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`

const gauge = ({ fraction, usedTokens }: ContextUsage.ContextUsage): string => {
  const filled = Math.min(BAR, Math.round(fraction * BAR))
  const colour = fraction > 1 ? red : fraction > 0.7 ? yellow : green
  const percent = `${Math.round(fraction * 100)}%`
  return `${colour("█".repeat(filled))}${dim("░".repeat(BAR - filled))} ${percent.padStart(4)} ${number(usedTokens).padStart(7)}`
}

export interface Call {
  readonly id: string
  readonly name: string
  readonly params: unknown
}

/** A call as its tool's name and its first text argument, which is usually a path or a command. */
const labelOf = ({ name, params }: Call): string => {
  const subject = Object.values(Object(params)).find((value) => typeof value === "string")
  return subject === undefined ? name : `${name} ${subject}`
}

export class View {
  private requests = 0
  private compactions = 0
  private reclaimed = 0
  private peak = 0
  private over = 0
  /** By call id. Some providers reuse ids, and such an id names no call. */
  private readonly labels = new Map<string, string | undefined>()

  constructor(
    private readonly window: number,
    private readonly strategy: string
  ) {}

  open(title: string): void {
    console.log(bold(printable(title)))
    console.log(
      dim(`Strategy ${this.strategy}, in a window of ${number(this.window)} tokens. One line for each request.`)
    )
  }

  user(text: string): void {
    console.log(`\n${bold("user")}  ${brief(text, 90)}`)
  }

  /** One request: the events of its compaction, and the reply that it got. */
  request(events: ReadonlyArray<Events.Event>, calls: ReadonlyArray<Call>, text: string): void {
    for (const event of events) if (event._tag === "Compaction") this.compaction(event)
    const usage = events.findLast((event) => event._tag === "ContextUsage")?.after
    const reply = calls.length > 0 ? brief(calls.map(labelOf).join(", "), 52) : dim(`“${brief(text, 50)}”`)
    console.log(`${String(++this.requests).padStart(4)}  ${usage ? gauge(usage) : ""}  ${reply}`)
    for (const call of calls) this.labels.set(call.id, this.labels.has(call.id) ? undefined : labelOf(call))
    this.peak = Math.max(this.peak, usage?.usedTokens ?? 0)
    if (usage && usage.fraction > 1) this.over++
  }

  problem(message: string): void {
    console.log(`      ${red(`! ${printable(message)}`)}`)
  }

  /** `total` is the size that the history would have reached with no compaction. */
  close(total: number): void {
    const times = (total / this.window).toFixed(1)
    console.log(`\n${bold(`${counted(this.requests, "request")}, ${counted(this.compactions, "compaction")}`)}`)
    console.log(`  without compaction  ${number(total)} tokens, ${times} times the window`)
    console.log(`  reclaimed           ${number(this.reclaimed)} tokens`)
    console.log(`  largest request     ${number(this.peak)} tokens`)
    console.log(`  over the window     ${(this.over > 0 ? red : green)(counted(this.over, "request"))}`)
  }

  private compaction(report: Events.Report): void {
    if (report.outcome !== "applied" && report.outcome !== "fell-back") return
    const { messagesAfter, messagesBefore, removedResults, tokensAfter, tokensBefore } = report
    this.compactions++
    this.reclaimed += tokensBefore - tokensAfter
    const sizes = `${number(tokensBefore)} → ${number(tokensAfter)} tokens, ${messagesBefore} → ${messagesAfter} messages`
    console.log(`      ${cyan(`┌ compacted: ${sizes}`)}`)
    for (const { id, name } of removedResults.slice(-LISTED)) {
      console.log(`      ${cyan("│")} ${dim(`− ${brief(this.labels.get(id) ?? name, 80)}`)}`)
    }
    const unlisted = removedResults.length > LISTED ? `, the newest ${LISTED} shown` : ""
    console.log(`      ${cyan(`└ ${counted(removedResults.length, "tool result")} removed or shortened${unlisted}`)}`)
  }
}
