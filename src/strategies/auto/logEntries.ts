/** Turns steps into entries of the log: what was said, and a line for each call with its outcome. */
import type * as Prompt from "@effect/ai/Prompt"
import { elide, isRequest, type Messages, partsOf, textOfPart } from "../../Edit.js"
import { addTo } from "../../internal/base/collections.js"
import { isJson, isPlain, objectOf } from "../../internal/base/json.js"
import { headOf, isBlank, linesOf, tailOf, textOf } from "../../internal/base/text.js"
import { itemsIn, type Work } from "../../internal/base/yielding.js"
import { type Message, modelOutputOf, nameOfFile, type Part } from "../../internal/history/parts.js"
import { subjectOf } from "../../internal/history/stringsInParts.js"
import { withoutPastNote } from "../pastRequests.js"
import { defaultRuleFor } from "./keptTools.js"
import type { Entry } from "./logFormat.js"
import { withoutSecretFields, withoutCredentials } from "./secrets.js"

/** A user's message of up to this many characters is kept word for word, or not at all. */
export const SHORT_MESSAGE = 1000

/** The most characters of each kind of text that are logged. */
const LIMITS = {
  opening: 100_000,
  /** The request under way, and the reply that it answers, which may be a plan that it approves. */
  newest: 12_000,
  user: 3200,
  reply: 2400,
  narration: 1000,
  command: 300,
  /** The latest plan is kept whole among the steps. */
  plan: 80,
  /** An argument beside a path, which is mostly the text of an edit. */
  besidePath: 60,
  shortOutput: 900,
  longOutput: 200,
  failure: 300,
  /** What a tool said of a file. The file itself is for the working steps to hold. */
  aboutFile: 40
}

/** Shorter lines are not worth a reference to an earlier copy. */
const REPEATED_LINE = 30
/** An outcome of up to this many characters is logged each time. */
const VERDICT = 120
export const CUT = " … "

/** A head and a tail that end between lines or words where they can, since half of a name or a number is a wrong one. */
export const cutTo = (text: string, chars: number): string => {
  if (text.length <= chars + CUT.length) return text
  const head = headOf(text, Math.ceil(0.7 * chars)).replace(/\n.{0,40}$|\s\S{0,24}$/, "")
  const tail = tailOf(text, Math.floor(0.3 * chars)).replace(/^.{0,40}\n|^\S{0,24}\s/, "")
  const spansLines = text.slice(head.length, text.length - tail.length).includes("\n")
  return [head, tail].join(spansLines ? "\n…\n" : CUT)
}

/** Most shells and test runners report a failure only in their output, and in these words whatever the locale. */
export const REPORTS_FAILURE = /\b(?:error|fatal|failed|FAIL|panic|traceback|exception)\b/i

/** A long output as its two ends, and the first line between them that reports a failure. */
const excerpted = (output: string, chars: number): string => {
  const ends = quoted(output, chars)
  const failure = REPORTS_FAILURE.test(ends)
    ? undefined
    : linesOf(headOf(output, 20_000)).find((line) => /^\W{0,3}(?:\S+ )?(?:error|fatal|FAIL|panic)\b/i.test(line))
  return failure === undefined ? ends : ends.replace(/\n…\n| … /, () => `\n…\n${quoted(failure, chars)}\n…\n`)
}

/** Secrets are looked for in a little more than is kept, so that a cut cannot leave half of one unrecognised. */
const quoted = (text: string, chars: number): string =>
  cutTo(withoutCredentials(elide(text.trim(), chars + 400, chars + 400, () => "\n")), chars)

const spoken = (parts: ReadonlyArray<Part>): string =>
  parts
    .flatMap((part) => (part.type === "text" ? part.text : part.type === "file" ? `[file: ${nameOfFile(part)}]` : []))
    .join("\n")

const outputOf = (part: Prompt.ToolResultPart): string => {
  const output = modelOutputOf(part)
  if (output !== undefined) return spoken(output)
  if (!isPlain(part.result)) return textOfPart(part)
  const fields = Object.entries(part.result).filter(([, value]) => value !== "" && value !== undefined)
  return fields.map(([name, value]) => `${name}: ${textOf(value)}`).join("\n")
}

/** The file that a call is about. A user's name or an attachment can look like one, so a bare name needs a field that says so. */
const fileOf = (call: Prompt.ToolCallPart): string | undefined => {
  const subject = subjectOf(call)
  const isNamed = Object.entries(objectOf(call.params)).some(
    ([name, value]) => value === subject && /path|file|dir/i.test(name)
  )
  return isNamed || /[/\\]/.test(subject ?? "") ? subject : undefined
}

export class EntryWriter {
  readonly entries: Array<Entry> = []
  /** The long lines that the log has already. */
  private readonly seen = new Set<string>()
  /** The last path or command among the new entries that each short form stands for. One that is in use is thus always somewhere recent, in full. */
  private readonly used = new Map<string, string>()

  constructor(earlier: ReadonlyArray<Entry>) {
    for (const { text } of earlier) for (const line of linesOf(text)) this.isRepeat(line)
  }

  /** `opening` is the conversation's first request, and `newest` holds the messages that get the most room. */
  *add(messages: Messages, opening: Message | undefined, newest: ReadonlySet<Message | undefined>): Work<void> {
    const results = new Map<string, Array<Prompt.ToolResultPart>>()
    for (const part of messages.flatMap(partsOf).reverse())
      if (part.type === "tool-result") addTo(results, part.id, withoutSecretFields(part))

    for (const message of messages) {
      const parts = partsOf(isRequest(message) ? withoutPastNote(message) : message)
      const calls = parts.filter((part) => part.type === "tool-call").map(withoutSecretFields)
      const kind = message.role === "user" ? "user" : calls.length > 0 ? "narration" : "reply"
      const text = message.role === "tool" ? "" : spoken(parts)
      if (!isBlank(text)) {
        const said = quoted(text, LIMITS[message === opening ? "opening" : newest.has(message) ? "newest" : kind])
        const isWordForWord = kind === "user" && (said.length <= SHORT_MESSAGE || message === opening)
        const shorter = this.withoutRepeats(said)
        this.entries.push({ kind, text: isWordForWord || said.length <= 200 ? said : shorter })
      }
      for (const call of calls) yield (this.addCall(call, results.get(call.id)?.pop()), itemsIn(LIMITS.shortOutput))
      yield itemsIn(text.length)
    }
  }

  private addCall(call: Prompt.ToolCallPart, result: Prompt.ToolResultPart | undefined): void {
    const use = defaultRuleFor(call.name)
    const subject = use === undefined ? fileOf(call) : undefined
    const { command, plan, reply } = LIMITS
    const chars = use === "question" ? reply : use === "plan" ? plan : command
    this.entries.push({ kind: "call", tool: call.name, text: this.argumentsOf(call, subject, chars) })
    if (result === undefined) return
    const outcome = this.outcomeOf(result, subject, use === "question")
    const shorter = this.withoutRepeats(outcome)
    // An answer or a verdict is news even in words used before. Without it, the one before would seem to stand.
    const isNews = use === "question" || (subject === undefined && outcome.length <= VERDICT)
    const text = isNews ? outcome : shorter
    if (result.isFailure) this.entries.push({ kind: "failure", text })
    else if (text !== "…" && text !== "") this.entries.push({ kind: "result", text })
  }

  /** A path, or else the first argument, leads and stands without its name. */
  private argumentsOf({ params }: Prompt.ToolCallPart, subject: string | undefined, chars: number): string {
    const fields = isJson(params) ? Object.entries(params) : [["", params] as const]
    const isLeftOut = (text: string) => subject !== undefined && text !== subject && text.length > LIMITS.besidePath
    const shown = fields.flatMap(([name, value], index) => {
      const text = textOf(value)
      if (text === subject || isBlank(text) || isLeftOut(text)) return []
      const isBare =
        index === 0 &&
        subject === undefined &&
        typeof value === "string" &&
        withoutCredentials(`${name}=x1x1`).endsWith("x1x1")
      const lines = linesOf(quoted(text, chars)).filter((line) => !isBlank(line))
      const short = lines.map((line) => this.abbreviated(line)).join("\n")
      return isBare || name === "" ? short : withoutCredentials(`${name}=${short}`)
    })
    if (subject !== undefined) shown.unshift(this.abbreviated(withoutCredentials(subject)))
    const gap = fields.some(([, value]) => isLeftOut(textOf(value))) ? CUT : ""
    return cutTo(shown.join(" "), 2 * chars + (subject?.length ?? 0)) + gap
  }

  private outcomeOf(result: Prompt.ToolResultPart, subject: string | undefined, isAnswer: boolean): string {
    const { aboutFile, failure, longOutput, shortOutput, user } = LIMITS
    const output = outputOf(result).trim()
    if (isAnswer || result.isFailure) return quoted(output, isAnswer ? user : failure)
    if (subject === undefined)
      return output.length <= shortOutput ? quoted(output, shortOutput) : excerpted(output, longOutput)
    const about = withoutCredentials(headOf(output, 1000)).replaceAll(subject, "…")
    if (about.length <= 3 * aboutFile) return about
    // The first line of a numbered listing says nothing.
    return /^\d/.test(about) ? "" : `${headOf(linesOf(about)[0]!, aboutFile)}…`
  }

  /** Notes the line, and says whether the log had it. */
  private isRepeat(line: string): boolean {
    const trimmed = line.trim()
    return trimmed.length >= REPEATED_LINE && this.seen.size === this.seen.add(trimmed).size
  }

  /** A path or a command that was just given in full is known by one end. */
  private abbreviated(line: string): string {
    this.isRepeat(line)
    const short = /\s/.test(line)
      ? `${headOf(line, 12)}…${tailOf(line, 24)}`
      : `…${tailOf(line.slice(Math.max(0, line.lastIndexOf("/"))), 40)}`
    const isRepeat = line.length >= REPEATED_LINE && short.length < line.length && this.used.get(short) === line
    this.used.set(short, line)
    return isRepeat ? short : line
  }

  private withoutRepeats(text: string): string {
    const lines = linesOf(text).flatMap((line) => (isBlank(line) ? [] : this.isRepeat(line) ? "…" : line))
    return lines.filter((line, at) => line !== "…" || lines[at - 1] !== "…").join("\n")
  }
}
