// Questions to the model behind the page. A saved report has none, and `live` is then null.

const JOBS_KEPT = 40;

/** One question and its answer, which arrives after any number of lines about its progress. */
class Job {
  state = "running";
  message = "";
  stopper = new AbortController();

  constructor(question, changed) {
    this.changed = changed;
    this.run(question).catch(() => {
      if (this.state === "running")
        this.end("failed", "The server does not answer. Is pcx explore still running?");
    });
  }

  async run(body) {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("ask", {
      method: "POST",
      headers,
      body,
      signal: this.stopper.signal,
    });
    if (!response.ok) return this.end("failed", await response.text());
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const lines = read.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines) this.take(JSON.parse(line));
    }
    if (this.state === "running") throw new Error("cut short");
  }

  take({ progress, error, answer }) {
    if (error) return this.end("failed", error);
    if (!answer) {
      this.message = progress;
      return this.changed(this);
    }
    const codes = bytesOf(answer.codes).buffer;
    const arrays = answer.arrays.map((array) => ({ ...array, codes }));
    for (const cloud of answer.clouds) {
      for (const key of ["points", "values"]) if (key in cloud) cloud[key] = arrays[cloud[key]];
    }
    this.answer = { ...answer, row: { name: "", clouds: answer.clouds } };
    this.end("done");
  }

  cancel() {
    this.end("cancelled", "Cancelled.");
    this.stopper.abort();
  }

  end(state, message = "") {
    Object.assign(this, { state, message });
    this.changed(this);
  }
}

class Jobs {
  byQuestion = new Map();

  constructor(changed) {
    this.changed = changed;
  }

  of(question) {
    const text = JSON.stringify(question);
    if (!this.byQuestion.has(text)) this.byQuestion.set(text, new Job(text, this.changed));
    return this.byQuestion.get(text);
  }

  forget(job) {
    for (const [text, other] of this.byQuestion) if (other === job) this.byQuestion.delete(text);
  }

  /** Stops the work that nobody waits for any more, and drops old answers. */
  keepOnly(wanted) {
    for (const [text, job] of this.byQuestion) {
      if (wanted.includes(job) || (job.state === "done" && this.byQuestion.size <= JOBS_KEPT))
        continue;
      job.changed = () => {};
      job.stopper.abort();
      this.byQuestion.delete(text);
    }
  }
}
