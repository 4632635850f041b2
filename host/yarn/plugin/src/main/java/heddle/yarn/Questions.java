package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;

/** What clients wait to hear from the binary. A binary that is started anew is asked them again. */
final class Questions {
  private static final class Question {
    final JsonNode about;
    final CompletableFuture<JsonNode> answer = new CompletableFuture<>();
    boolean isSent;

    Question(JsonNode about) {
      this.about = about;
    }
  }

  private final Map<Long, Question> open = new ConcurrentSkipListMap<>();
  private final AtomicLong lastId = new AtomicLong();
  private final Runnable ring;

  Questions(Runnable ring) {
    this.ring = ring;
  }

  /** It needs no lock. To cancel the answer withdraws the question. */
  CompletableFuture<JsonNode> ask(JsonNode about) {
    long id = lastId.incrementAndGet();
    Question question = new Question(about);
    open.put(id, question);
    question.answer.whenComplete((answer, failure) -> open.remove(id));
    ring.run();
    return question.answer;
  }

  void answer(JsonNode answer) {
    Question question = open.get(answer.get("id").asLong());
    if (question != null) {
      question.answer.complete(answer);
    }
  }

  void report(ArrayNode reports) {
    open.forEach(
        (id, question) -> {
          if (!question.isSent) {
            question.isSent = true;
            reports.add(
                Json.message("question", Json.object().put("id", id).set("about", question.about)));
          }
        });
  }

  void askAgain() {
    open.values().forEach(question -> question.isSent = false);
  }
}
