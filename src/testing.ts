export * as Transcript from "./evals/Transcript.js"
export { TranscriptError } from "./evals/TranscriptError.js"
