/** A conversation as each provider's request body. */
import type { Line } from "./script.js"

type Body = (lines: ReadonlyArray<Line>) => object

const roleOf = ({ role }: Line): string => (role === "user" || role === "result" ? "user" : "assistant")

export const chatBody: Body = (lines) => ({
  messages: lines.map((line) => {
    if (line.role === "result") return { role: "tool", tool_call_id: line.id, content: line.text }
    if (line.role !== "call") return { role: roleOf(line), content: line.text }
    const call = { id: line.id, type: "function", function: { name: "read", arguments: JSON.stringify(line.params) } }
    return { role: "assistant", content: line.text, tool_calls: [call] }
  })
})

export const responsesBody: Body = (lines) => ({
  input: lines.flatMap((line): Array<object> => {
    if (line.role === "result") return [{ type: "function_call_output", call_id: line.id, output: line.text }]
    const message = { role: roleOf(line), content: line.text }
    if (line.role !== "call") return [message]
    return [message, { type: "function_call", call_id: line.id, name: "read", arguments: JSON.stringify(line.params) }]
  })
})

export const anthropicBody: Body = (lines) => ({
  messages: lines.map((line) => ({
    role: roleOf(line),
    content:
      line.role === "result"
        ? [{ type: "tool_result", tool_use_id: line.id, content: line.text }]
        : [
            { type: "text", text: line.text },
            ...(line.role === "call" ? [{ type: "tool_use", id: line.id, name: "read", input: line.params }] : [])
          ]
  }))
})
