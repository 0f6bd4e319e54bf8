"""A small local model as the judge of `expect.rubric`. It downloads google/flan-t5-base (1 GB).

    [judge]
    callable = "judge:grade"
    concurrency = 1

A model this small cannot write a verdict in JSON, so it is asked for yes or no. A function that
judges receives the `rubric`, the `conversation` and the `answer`, beside the usual prompt.
"""

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODEL = "google/flan-t5-base"
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)


def grade(question):
    prompt = f"Text: {question['answer']}\n\nDoes the text do this? {question['rubric']} Yes or no?"
    tokens = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=2)
    said = tokenizer.decode(tokens[0], skip_special_tokens=True).lower()
    return {"pass": {"yes": True, "no": False}.get(said), "reason": f"{MODEL} said {said}."}
