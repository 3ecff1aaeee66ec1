import type { Part } from "../../internal/history/parts.js"
import { mapStrings } from "../../internal/history/stringsInParts.js"

const HIDDEN = "[secret]"

/** Keys and tokens whose issuers give them a shape of their own. */
const KNOWN =
  /\b(?:(?:sk|pk|rk)[-_][\w-]{16,200}|(?:gh[pousr]|github_pat|hf|npm)_\w{16,200}|(?:xox[a-z]|glpat)-[\w-]{10,200}|A[KS]IA[A-Z\d]{16}|AIza[\w-]{30,50}|eyJ[\w-]{8,2000}\.[\w.-]{8,4000})/g
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]{0,8000}/g
const IN_URL = /(:\/\/[^\s:/@]{0,100}:)[^\s@/]{1,200}(?=@)/g
const IN_HEADER = /\b(Bearer |Basic )(?=[\w+/=.-]{0,200}[\d=])[\w+/=.-]{8,2000}/g
const IN_CURL = /(\bcurl [^\n]{0,300}?(?:-u|--user) ["']?[^\s:]{1,100}:)[^\s"'$]{1,200}/g
const SECRET_NAME =
  "secret|passw(?:or)?d|passphrase|[_-]pass|token|credentials?|(?:api|access|private|secret|auth|signing|encryption)[_-]?key"
/** Any other key may be a credential too, except those that identify a record. */
const MAYBE_SECRET_NAME = `${SECRET_NAME}|pwd|(?<!issue|project|primary|foreign|sort|partition|cache|object)_key`
/** JSON inside a string has its quotes escaped. */
const QUOTE = String.raw`\\?["']`
const ASSIGNMENT = `(?:${MAYBE_SECRET_NAME})(?:${QUOTE})?(?: ?[:=] ?| is )|--(?:[a-z]{1,20}-)?(?:${SECRET_NAME}) `
/** A value given to a name such as `DB_PASSWORD` or `--api-key`. Between quotes it may have spaces. */
const ASSIGNED = new RegExp(
  String.raw`(${ASSIGNMENT})(${QUOTE}|)((?<=["'])[^\s"',;][^\n"'\\]{3,200}(?=${QUOTE})|[^\s"',;]{4,200})`,
  "gi"
)
const SECRET_FIELD = new RegExp(`(?:${SECRET_NAME})$`, "i")
const RANDOM = /\b[A-Za-z\d+_-]{24,200}\b/g

/** In source code such a name is followed by a type, a variable or a call, and in prose by a word. */
const isLiteral = (name: string, quote: string, value: string): boolean =>
  !/[(${<]|^\d{1,5}$/.test(value) && (quote !== "" || name.endsWith("=") || /\d|[!@#%^&*]./.test(value))

/** Words keep to one kind of character for a while, and a random string does not. */
const isRandom = (word: string): boolean =>
  [/\d/, /[a-z]/, /[A-Z]/].every((kind) => kind.test(word)) &&
  word.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)!.length > 0.38 * word.length

/** Hides values that look like credentials. A record is sent with every later request, and to a summariser. */
export const withoutCredentials = (text: string): string =>
  text
    .replace(PRIVATE_KEY, HIDDEN)
    .replace(KNOWN, (key) => (/\d/.test(key) ? HIDDEN : key))
    .replace(IN_URL, `$1${HIDDEN}`)
    .replace(IN_CURL, `$1${HIDDEN}`)
    .replace(IN_HEADER, `$1${HIDDEN}`)
    .replace(ASSIGNED, (all, name, quote, value) => (isLiteral(name, quote, value) ? name + quote + HIDDEN : all))
    .replace(RANDOM, (word) => (isRandom(word) ? HIDDEN : word))

/** Hides the arguments and the fields of a result that are named as credentials. Their values alone may look harmless. */
export const withoutSecretFields = <P extends Part>(part: P): P =>
  mapStrings(part, (text, field) => (text !== "" && SECRET_FIELD.test(field) ? HIDDEN : text)) as P
