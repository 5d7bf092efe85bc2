// Queues the messages of a test file or an agent, which its Rust runner fetches one by one.
// `messages.rs` in `crates/authoring/src/testing` and in `crates/frontends/src/agent` describes
// them.

interface Answer {
  value?: unknown;
  error?: { message: string; kind: string };
}

const waiting: { message: object; onReceived(): void }[] = [];
const questions = new Map<number, (answer: Answer) => void>();
let onPosted: (() => void) | undefined;
let onReceived: (() => void) | undefined;
let lastQuestion = 0;

/** Settles once the runner has the message, so that it is not lost if the process dies next. */
export function tell(message: object): Promise<void> {
  return new Promise((resolve) => {
    waiting.push({ message, onReceived: resolve });
    onPosted?.();
  });
}

async function nextMessage(): Promise<object> {
  // The runner asks for another message only when it has the previous one.
  onReceived?.();
  for (;;) {
    const first = waiting.shift();
    onReceived = first?.onReceived;
    if (first) return first.message;
    await new Promise<void>((resolve) => {
      onPosted = resolve;
    });
  }
}

/** Asks the runner a question. If that fails, the error's stack starts at the caller. */
export async function ask<Value>(request: object): Promise<Value> {
  const failure = new Error();
  const question = ++lastQuestion;
  // The request is copied now, so that a value which cannot be sent fails only its caller.
  const message = { type: "question", question, request: JSON.parse(JSON.stringify(request)) };
  const { value, error } = await new Promise<Answer>((resolve) => {
    questions.set(question, resolve);
    void tell(message);
  });
  if (!error) return value as Value;
  failure.stack = failure.stack?.replace(/^Error/, () => `Error: ${error.message}`);
  throw Object.assign(failure, error);
}

/** These are the protocol's methods that the runner calls. */
export const mailbox = {
  nextMessage,
  answer({ question, answer }: { question: number; answer: Answer }): void {
    questions.get(question)?.(answer);
    questions.delete(question);
  },
};

export function hasOpenQuestions(): boolean {
  return questions.size > 0;
}
