// Working out the arithmetic in a typed answer, as course/blocks/arithmetic.py does.

class NotArithmetic extends Error {}

const DEEPEST = 40;
const OPERAND = String.raw`(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?![\d.])`;
const PLAIN = new RegExp(`^[( ]*[-+]? *${OPERAND}( */ *-?${OPERAND})?[) ]*$`);
const FUNCTIONS = {
  exp: Math.exp, log: Math.log, ln: Math.log, sqrt: Math.sqrt, "√": Math.sqrt,
  sin: Math.sin, cos: Math.cos, tanh: Math.tanh,
};
const CONSTANTS = { e: Math.E, pi: Math.PI, π: Math.PI };
const CALL = String.raw`(?:np\.|math\.)?(${Object.keys(FUNCTIONS).join("|")})(?=\()|√`;
const finite = (value, ...operands) => ([value, ...operands].every(Number.isFinite) ? value : NaN);

function arithmeticAt(text, start) {
  let at = start;
  const operands = [];

  function take(pattern) {
    const found = Object.assign(new RegExp(pattern, "y"), { lastIndex: at }).exec(text);
    at += found?.[0].length ?? 0;
    return found;
  }

  function sum(depth) {
    let value = product(depth);
    for (let sign; (sign = take("[-+] *| +[-+] +")); ) {
      const term = product(depth);
      value = finite(sign[0].includes("-") ? value - term : value + term, value, term);
    }
    return value;
  }

  function product(depth) {
    let value = signed(depth);
    for (let sign, divides = false; (sign = take(" *[*×·/÷] *|(?=[(0-9a-z√π])")); ) {
      if (!sign[0] && divides) throw new NotArithmetic();
      divides = /[/÷]/.test(sign[0]);
      const factor = signed(depth);
      value = finite(divides ? value / factor : value * factor, value, factor);
    }
    return value;
  }

  function signed(depth) {
    if (depth > DEEPEST) throw new NotArithmetic();
    const sign = take("[-+] *");
    if (sign) return (sign[0].includes("-") ? -1 : 1) * signed(depth + 1);
    const base = atom(depth);
    if (!take(/ *(\^|\*\*) */)) return base;
    const exponent = signed(depth + 1);
    return finite(base ** exponent, base, exponent);
  }

  function atom(depth) {
    let found;
    if ((found = take(OPERAND))) {
      operands.push(Number(found[0]));
      return operands.at(-1);
    }
    if (depth > DEEPEST) throw new NotArithmetic();
    if ((found = take(CALL))) {
      const argument = atom(depth + 1);
      return finite(FUNCTIONS[found[1] ?? "√"](argument), argument);
    }
    if ((found = take(/(?:np\.|math\.)?(e|pi|π)(?![a-z0-9])/))) return CONSTANTS[found[1]];
    if (take(/\( */)) {
      const value = sum(depth + 1);
      if (take(/ *\)/)) return value;
    }
    throw new NotArithmetic();
  }

  let value = NaN;
  try {
    value = sum(0);
  } catch (error) {
    if (!(error instanceof NotArithmetic)) throw error;
    if (text[start] === "(" || !operands.length) return null;
    operands.length = 0;
  }
  return { start, end: at, value, operands, isPlain: PLAIN.test(text.slice(start, at)) };
}

function cellsIn(text) {
  const cells = [];
  for (let at = 0; at < text.length; ) {
    const cell = arithmeticAt(text, at);
    if (cell) cells.push(cell);
    at = cell?.end ?? at + (text.slice(at).match(/^[a-z0-9._]+/)?.[0].length ?? 1);
  }
  return cells;
}
