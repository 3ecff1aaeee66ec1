import { boundaryAt, elide, linesOf } from "../base/text.js"
import { kindOf } from "../history/marks.js"
import { type Message, type Part, partsOf, textOfPart } from "../history/parts.js"

/** One entry of the transcript that a summariser reads. */
export interface Block {
  readonly tag: "user" | "assistant" | "tool-call" | "tool-result" | "note"
  readonly attributes: string
  readonly body: string
  readonly message: Message | undefined
}

const TAG = /<(?=\s{0,8}(?:\/|user|assistant|tool-|note|transcript|previous-summary))/gi

/** Text that can neither open one of our tags nor close any tag, including those of a caller's own template. */
export const inert = (text: string): string => text.replace(TAG, "&lt;")

export const quoted = (text: string): string => `| ${linesOf(text).join("\n| ")}`

const nameOf = (name: string): string => ` name=${JSON.stringify(name).replace(/[<>]/g, "")}`

const blockOf = (message: Message, part: Part, resultChars: number | null): Block | undefined => {
  const voice = message.role !== "user" ? "assistant" : kindOf(message) === undefined ? "user" : "note"
  switch (part.type) {
    case "reasoning":
      return undefined
    case "file":
      return { message, tag: voice, attributes: "", body: `[file: ${part.fileName ?? part.mediaType}]` }
    case "tool-call":
      return { message, tag: "tool-call", attributes: nameOf(part.name), body: textOfPart(part) }
    case "tool-result": {
      // The end of a result is where the error or the verdict usually is.
      const [head, tail] = [Math.floor((resultChars ?? Infinity) / 2), Math.ceil((resultChars ?? Infinity) / 2)]
      const body = elide(textOfPart(part), head, tail, (removed) => `\n[… ${removed} characters left out …]\n`)
      return {
        message,
        tag: "tool-result",
        attributes: nameOf(part.name) + (part.isFailure ? ' failed="true"' : ""),
        body
      }
    }
    default:
      return { message, tag: message.role === "tool" ? "note" : voice, attributes: "", body: textOfPart(part) }
  }
}

export const blocksOf = (message: Message, resultChars: number | null): Array<Block> =>
  partsOf(message)
    .map((part) => blockOf(message, part, resultChars))
    .filter((block) => block !== undefined)

export const render = ({ attributes, body, tag }: Block): string =>
  `<${tag}${attributes}>\n${tag === "tool-result" ? quoted(inert(body)) : inert(body)}\n</${tag}>`

/** Two entries of the same kind, parted at white space near the middle if there is any. */
export const halve = (block: Block): [Block, Block] => {
  const { body } = block
  const middle = Math.ceil(body.length / 2)
  const space = body.slice(middle, middle + Math.min(200, middle / 2)).search(/\s/)
  const at = boundaryAt(body, middle + Math.max(0, space))
  return [
    { ...block, body: body.slice(0, at) },
    { ...block, body: body.slice(at) }
  ]
}
