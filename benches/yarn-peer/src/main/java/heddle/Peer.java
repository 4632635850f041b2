package heddle;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Runs Hadoop's CapacityScheduler on each {@link Case} of standard input, and prints one line for it. */
public final class Peer {
  private Peer() {}

  /** Takes no arguments. */
  public static void main(String[] arguments) throws IOException {
    // Hadoop's test classes print as they go.
    PrintStream out = System.out;
    System.setOut(new PrintStream(PrintStream.nullOutputStream()));
    var json = new ObjectMapper();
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
      List<String> causes = new ArrayList<>();
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        causes.add(cause.toString());
      }
      return Map.of("error", causes.get(causes.size() - 1));
    }
  }
}
