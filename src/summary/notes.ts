import { elide, isBlank, oneLine } from "../base/text.js"
import { isRequest, notesOf, partMarkOf, type StoredNotes } from "../history/marks.js"
import { type Message, type Part, textOfMessage, textOfPart } from "../history/parts.js"
import { stringsOf, subjectOf } from "../history/strings.js"
import { forEachName } from "./names.js"

export type Topic = keyof StoredNotes

/** The score of a request that sets a rule. Rules do not go stale, so it is never lowered. */
const RULE_SCORE = 4
const RULE = /\b(?:never|always|must|do not|don['’]?t|only|avoid|make sure|remember|important|from now on)\b/i

/** What each compaction leaves of a score. Old requests level out, and then the oldest stay: they set the scene. */
const AGEING: Record<Topic, (score: number) => number> = {
  requests: (score) => (score >= RULE_SCORE ? score : Math.max(0.5, score * 0.8)),
  files: (score) => score * 0.8,
  commands: (score) => score * 0.7,
  failures: (score) => score * 0.5,
  names: (score) => score * 0.9
}

/** A name that the agent has itself used is far likelier to be used again than one that it has only been shown. */
const NAME_WEIGHTS: Partial<Record<Part["type"], number>> = { "tool-call": 6, "tool-result": 1 }
/** In a text with more names than this, such as a listing, no one of them says much. */
const CROWD = 200

const MAX_COMMAND_CHARS = 400
const MAX_REQUEST_CHARS = 4000
const FAILURE = /^\W{0,3}(?:\w{0,30}error|fatal|failed|traceback)\b/i

/** A long request keeps its two ends, and the sentences between them that read as rules. */
const shortened = (text: string): string => {
  if (text.length <= MAX_REQUEST_CHARS) return text
  const head = MAX_REQUEST_CHARS / 4
  return elide(text, head, head / 2, (removed) => {
    const sentences = text.slice(head, head + removed).split(/\n|(?<=[.!?]) /)
    const rules = [...new Set(sentences.slice(1, -1).filter((line) => line.length <= 300 && RULE.test(line)))]
    return ["", ...rules.slice(0, 10), ""].join("\n[…]\n")
  })
}

/** Facts about removed history, gathered without a model. A score says how much a note is worth keeping. */
export class Notes {
  readonly topics: Record<Topic, Map<string, number>> = {
    requests: new Map(),
    files: new Map(),
    commands: new Map(),
    failures: new Map(),
    names: new Map()
  }

  /** Starts from the notes of an earlier digest. */
  constructor(earlier: Message | undefined) {
    const stored = earlier && notesOf(earlier)
    if (stored === undefined) return
    for (const topic of Object.keys(AGEING) as Array<Topic>) {
      const { scores, texts } = stored[topic]
      texts.forEach((text, index) => this.topics[topic].set(text, AGEING[topic](scores[index] ?? 0)))
    }
  }

  addRequest(message: Message, weight: number): void {
    const text = isRequest(message) ? shortened(textOfMessage(message)) : ""
    if (!isBlank(text)) this.note("requests", text, RULE.test(text) ? RULE_SCORE : weight)
  }

  /** Notes the file or the command of a call, or the failure in a result. */
  addAction(part: Part, weight: number): void {
    if (part.type === "tool-result") {
      const text = partMarkOf(part).edit === undefined ? textOfPart(part) : ""
      if (text === "" || !(part.isFailure || FAILURE.test(text))) return
      this.note("failures", `${oneLine(part.name, 64)}: ${JSON.stringify(oneLine(text, 160))}`, weight)
    } else if (part.type === "tool-call" && partMarkOf(part).edit !== "cleared") {
      const subject = subjectOf(part)
      const strings = stringsOf(part)
      // A command line stands for itself. Anything else needs its tool's name to mean something.
      const command = /\s/.test(strings[0]!) ? strings[0]! : `${oneLine(part.name, 64)} ${textOfPart(part)}`
      const [topic, text] =
        subject === undefined
          ? (["commands", elide(command.trim(), MAX_COMMAND_CHARS, 0, () => "\n[…]")] as const)
          : (["files", subject] as const)
      this.note(topic, text, weight + (this.topics[topic].get(text) ?? 0))
    }
  }

  addNames(part: Part, weight: number): void {
    const { names } = this.topics
    const found = new Set<string>()
    for (const text of stringsOf(part)) forEachName(text, (name) => found.add(name))
    const each = (weight * (NAME_WEIGHTS[part.type] ?? 2)) / (1 + found.size / CROWD)
    for (const name of found) names.set(name, (names.get(name) ?? 0) + each)
  }

  private note(topic: Topic, text: string, score: number): void {
    this.topics[topic].delete(text)
    this.topics[topic].set(text, score)
  }
}
