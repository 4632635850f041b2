package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One run of the binary. Its log goes into the ResourceManager's. */
final class Child {
  private static final Logger LOG = LoggerFactory.getLogger("heddle");
  private static final ObjectMapper MAPPER = new ObjectMapper();

  /** So many lines of its log are kept, to say why it has ended. */
  private static final int LAST_LINES = 20;

  private final Process process;
  private final BufferedReader orders;
  private final Thread logger;
  private final Deque<String> lastLines = new ArrayDeque<>();

  Child(Command command) throws IOException {
    process = command.start();
    orders = Command.linesOf(process.getInputStream());
    logger = Link.startThread("heddle-log", this::copyLog);
  }

  /** It blocks while the binary does not read. */
  void write(ArrayNode reports) throws IOException {
    OutputStream input = process.getOutputStream();
    input.write(MAPPER.writeValueAsBytes(reports));
    input.write('\n');
    input.flush();
  }

  /** The next line of orders, or null once the binary has ended. */
  JsonNode read() throws IOException {
    String line = orders.readLine();
    return line == null ? null : MAPPER.readTree(line);
  }

  /** It saves its state at this signal. */
  void askToEnd() {
    process.destroy();
  }

  void kill() {
    process.destroyForcibly();
  }

  /** Gives it some seconds to end by itself. Returns its last words. */
  String await(int seconds) throws InterruptedException {
    if (!process.waitFor(seconds, TimeUnit.SECONDS)) {
      kill();
    }
    int status = process.waitFor();
    logger.join(TimeUnit.SECONDS.toMillis(1));
    synchronized (lastLines) {
      return "Heddle has ended with the status " + status + ":\n" + String.join("\n", lastLines);
    }
  }

  /** A line of the binary's log begins with the time and the level. */
  private static void logAtItsLevel(String line) {
    String[] words = line.trim().split(" +", 3);
    switch (words.length > 1 ? words[1] : "") {
      case "ERROR":
        LOG.error("{}", line);
        break;
      case "WARN":
        LOG.warn("{}", line);
        break;
      default:
        LOG.info("{}", line);
    }
  }

  private void copyLog() {
    try (BufferedReader log = Command.linesOf(process.getErrorStream())) {
      for (String line = log.readLine(); line != null; line = log.readLine()) {
        logAtItsLevel(line);
        synchronized (lastLines) {
          lastLines.addLast(line);
          if (lastLines.size() > LAST_LINES) {
            lastLines.removeFirst();
          }
        }
      }
    } catch (IOException closed) {
      LOG.debug("Heddle's log has been closed", closed);
    }
  }
}
