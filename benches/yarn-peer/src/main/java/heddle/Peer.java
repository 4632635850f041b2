package heddle;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/**
 * Runs Hadoop's ResourceManager on each {@link Case} of standard input, and prints one line for it.
 */
public final class Peer {
  private Peer() {}

  /** Takes no arguments. */
  public static void main(String[] arguments) throws IOException {
    // Hadoop's test classes print as they go.
    PrintStream out = System.out;
    System.setOut(new PrintStream(PrintStream.nullOutputStream()));
    // A case may carry notes for whoever made it.
    var json = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      out.println(json.writeValueAsString(answer(json.readValue(line, Case.class))));
    }
    // Some of Hadoop's threads never end.
    System.exit(0);
  }

  private static Object answer(Case question) {
    try (var cluster = new Cluster(question)) {
      return cluster.run();
    } catch (Exception | AssertionError error) {
      return Map.of("error", rootCause(error));
    }
  }

  static String rootCause(Throwable error) {
    return error.getCause() == null ? error.toString() : rootCause(error.getCause());
  }
}
