const NAMES = "(?:seed:)?think|thinking|thought|reasoning"
const OPENING = `<(?:${NAMES})>|\\[think\\]|◁think▷|<\\|channel\\|>analysis`
const CLOSING = `</(?:${NAMES})>|\\[/think\\]|◁/think▷|<\\|channel\\|>final<\\|message\\|>`
const TAGS = new RegExp(`(${OPENING})|${CLOSING}`, "gi")

/** A summary of work on such tags names them: in quotes, or as a word in a sentence. */
const isMention = (before: string, after: string): boolean =>
  (/[`"']$/.test(before) && after.startsWith(before.at(-1)!)) ||
  before.endsWith("`") ||
  (/\S $/.test(before) && /^(?: \p{Ll}|[.,;:])/u.test(after))

/**
 * The text without the reasoning that some servers leave in a model's reply. A chat template may have written the
 * opening tag into the prompt, so a closing tag that comes first ends reasoning too.
 */
export const stripThinking = (text: string): string => {
  let kept = ""
  /** Where the text to keep resumes, or nothing inside a block. */
  let from: number | undefined = 0
  for (const { 0: tag, 1: opening, index } of text.matchAll(TAGS)) {
    const end = index + tag.length
    const isQuoted = text[index - 1] === "`" && text[end] === "`"
    if (from === undefined) {
      if (opening === undefined && !isQuoted) from = end
    } else if (!isMention(text.slice(Math.max(0, index - 2), index), text.slice(end, end + 2))) {
      // Text before a closing tag that comes first was reasoning.
      if (opening !== undefined || from > 0) kept += text.slice(from, index)
      from = opening === undefined ? end : undefined
    }
  }
  return from === undefined ? kept : kept + text.slice(from)
}
