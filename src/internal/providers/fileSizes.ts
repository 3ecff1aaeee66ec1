import { fromBase64 } from "../base/base64.js"

/** The fields of a file part that decide its cost. */
export interface FileContent {
  readonly mediaType: string
  /** Bytes, a URL, or a string that holds base64, a data URL, a web address or plain text. */
  readonly data: string | Uint8Array | URL
}

/** Claude charges a token for each 28-pixel square, and scales an image down until it costs no more than this. */
const IMAGE_TOKENS = 1568
const PATCH_PIXELS = 28
/** OpenAI charges this for the smallest image. */
const LEAST_IMAGE_TOKENS = 85

/** A PDF page is sent as its text and as a picture. */
const PAGE_TOKENS = 3000
/** A page of text alone is about this small. */
const PAGE_BYTES = 5000
/** For a PDF that cannot be read at all. */
const UNREAD_PAGE_BYTES = 50_000

/** Gemini charges 32 tokens for a second of sound and about 300 for one of video. These assume low bit rates. */
const AUDIO_BYTES_PER_TOKEN = 125 // 32 kbit/s
const WAVE_BYTES_PER_TOKEN = 1000 // 16 kHz, 16 bits, mono
const VIDEO_BYTES_PER_TOKEN = 400 // about 1 Mbit/s
/** Office documents and the like, which are compressed and reach the model as extracted text. */
const OTHER_BYTES_PER_TOKEN = 8

/** A linked file other than an image cannot be measured, so it counts as a short document. */
const LINKED_TOKENS = 3 * PAGE_TOKENS

const TEXT_TYPE = /^text\/|[/+-](?:json|jsonl|ndjson|xml|yaml|toml|javascript|typescript|sql|sh|csv)\s*(?:;|$)/

type Source =
  | { readonly form: "bytes"; readonly value: Uint8Array }
  | { readonly form: "base64" | "text" | "link"; readonly value: string }

const sourceOf = (data: FileContent["data"]): Source => {
  if (typeof data !== "string" && !("href" in data)) return { form: "bytes", value: data }
  const value = typeof data === "string" ? data : data.href
  const head = value.slice(0, 1024)
  const dataUrl = /^data:[^,\s]*,/i.exec(head)?.[0]
  if (dataUrl !== undefined)
    return { form: /;base64,$/i.test(dataUrl) ? "base64" : "text", value: value.slice(dataUrl.length) }
  if (typeof data !== "string" || /^[a-z][a-z\d]*:\/\/\S+$/i.test(head)) return { form: "link", value }
  return { form: /^[\w+/\r\n-]*={0,2}\s*$/.test(head) ? "base64" : "text", value }
}

const sizeOf = ({ form, value }: Source): number => (form === "base64" ? Math.floor(value.length * 0.75) : value.length)

/** The first bytes of a file, or undefined if they cannot be read. */
const bytesOf = (source: Source, limit = Infinity): Uint8Array | undefined => {
  if (source.form === "bytes") return source.value.subarray(0, limit)
  return source.form === "base64" ? fromBase64(source.value.slice(0, Math.ceil(limit / 3) * 4)) : undefined
}

const decodedText = (source: Source): string => {
  const text = new TextDecoder().decode(bytesOf(source))
  // Words on lines of their own can pass for base64, but do not decode to UTF-8.
  return source.form === "bytes" || (text !== "" && !text.includes("\ufffd")) ? text : source.value
}

/** Width and height from a PNG or GIF header. JPEG and WebP are mostly photographs, which reach the cap anyway. */
const dimensionsOf = (bytes: Uint8Array = new Uint8Array()): readonly [number, number] | undefined => {
  const header = String.fromCharCode(...bytes)
  const read = (...offsets: number[]): number => offsets.reduce((value, at) => value * 256 + header.charCodeAt(at), 0)
  if (header.startsWith("\x89PNG") && header.startsWith("IHDR", 12)) return [read(16, 17, 18, 19), read(20, 21, 22, 23)]
  if (header.startsWith("GIF8")) return [read(7, 6), read(9, 8)]
  return undefined
}

const imageTokens = (source: Source): number => {
  const [width, height] = dimensionsOf(bytesOf(source, 24)) ?? [0, 0]
  const patches = Math.ceil(width / PATCH_PIXELS) * Math.ceil(height / PATCH_PIXELS)
  return patches > 0 ? Math.min(Math.max(patches, LEAST_IMAGE_TOKENS), IMAGE_TOKENS) : IMAGE_TOKENS
}

const pdfTokens = (source: Source): number => {
  const binary = new TextDecoder("latin1").decode(bytesOf(source))
  const pages = binary.match(/\/Type\s{0,8}\/Page\b/g)?.length
  if (pages !== undefined) return pages * PAGE_TOKENS
  // The page list is compressed, but each page still has a stream of its own, which keeps a few big scans cheap.
  const streams = binary.match(/endstream/g)?.length ?? Math.ceil(sizeOf(source) / UNREAD_PAGE_BYTES)
  return Math.max(1, Math.min(streams, Math.ceil(sizeOf(source) / PAGE_BYTES))) * PAGE_TOKENS
}

const bytesPerToken = (mediaType: string): number => {
  if (mediaType.startsWith("audio/"))
    return /wav|pcm|l16|aiff/.test(mediaType) ? WAVE_BYTES_PER_TOKEN : AUDIO_BYTES_PER_TOKEN
  return mediaType.startsWith("video/") ? VIDEO_BYTES_PER_TOKEN : OTHER_BYTES_PER_TOKEN
}

/**
 * About what a provider charges for a file. The figures lean high, since compacting early costs less than a refused
 * request, and the provider's own count replaces them after the next response.
 */
export const fileTokens = (file: FileContent, count: (text: string) => number): number => {
  const mediaType = file.mediaType.toLowerCase()
  const source = sourceOf(file.data)
  if (mediaType.startsWith("image/")) return imageTokens(source)
  if (source.form === "link") return LINKED_TOKENS
  if (TEXT_TYPE.test(mediaType)) return count(decodedText(source))
  if (mediaType.startsWith("application/pdf")) return pdfTokens(source)
  return Math.ceil(sizeOf(source) / bytesPerToken(mediaType))
}

/** The text of a text file, or the address of a linked one. */
export const fileText = ({ data, mediaType }: FileContent): string | undefined => {
  const source = sourceOf(data)
  if (source.form === "link") return String(data)
  return TEXT_TYPE.test(mediaType.toLowerCase()) ? decodedText(source) : undefined
}

/** What a file adds to a request body: bytes travel as base64, and a link as its address alone. */
export const fileBytes = ({ data }: FileContent): number => {
  if (typeof data !== "string") return "href" in data ? data.href.length : Math.ceil(data.length / 3) * 4
  return sourceOf(data).form === "base64" ? data.length : new TextEncoder().encode(data).length
}
