"""A causal transformer with one block learns a sentence, character by character, and recites it."""

import numpy as np

import gradlab as gl

gl.seed(0)
rng = np.random.default_rng(0)

TEXT = "what is copied forward is summed on the way back. "
ALPHABET = sorted(set(TEXT))
CODES = np.array([ALPHABET.index(character) for character in TEXT * 2])
CONTEXT, WIDTH = 12, 32
IS_PAST = np.tri(CONTEXT, dtype=bool)


class Attention(gl.nn.Module):
    def __init__(self):
        self.query = gl.nn.Dense(WIDTH, WIDTH, bias=False)
        self.key = gl.nn.Dense(WIDTH, WIDTH, bias=False)
        self.value = gl.nn.Dense(WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.query(x), self.key(x), self.value(x)
        scores = q @ k.mT / np.sqrt(WIDTH)
        weights = gl.softmax(gl.where(IS_PAST, scores, -1e9))
        return weights @ v


class Transformer(gl.nn.Module):
    def __init__(self):
        self.embed = gl.nn.Embedding(len(ALPHABET), WIDTH)
        self.positions = gl.variable(gl.random_normal([CONTEXT, WIDTH]))
        self.norm1, self.attend = gl.nn.LayerNorm(WIDTH), Attention()
        self.norm2, self.widen = gl.nn.LayerNorm(WIDTH), gl.nn.Dense(WIDTH, 2 * WIDTH)
        self.narrow = gl.nn.Dense(2 * WIDTH, WIDTH)
        self.head = gl.nn.Dense(WIDTH, len(ALPHABET))

    def forward(self, tokens):
        embedded = self.embed(tokens) + self.positions
        attended = embedded + self.attend(self.norm1(embedded))
        mixed = attended + self.narrow(gl.gelu(self.widen(self.norm2(attended))))
        return self.head(mixed)


model = Transformer()
optimizer = gl.optim.Adam(0.01)


def batch_loss():
    places = rng.integers(0, len(TEXT), (16, 1)) + np.arange(CONTEXT)
    tokens, next_tokens = CODES[places], CODES[places + 1]
    logits = model(tokens)
    return gl.nn.cross_entropy(logits, next_tokens)


for _ in range(300):
    loss = optimizer.minimize(batch_loss)

codes = list(CODES[:CONTEXT])
while len(codes) < len(TEXT):
    codes.append(gl.argmax(model(np.array(codes[-CONTEXT:]))[-1]).item())
recited = "".join(ALPHABET[code] for code in codes)
print(f"loss {loss:.4f}: {recited}")
