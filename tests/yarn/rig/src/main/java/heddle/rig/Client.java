package heddle.rig;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.UndeclaredThrowableException;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.YarnCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Does what operators and applications do, for each line of JSON on standard input, and prints a
 * line for it. All is in one process, since Java takes seconds to start.
 */
public final class Client {
  static final ObjectMapper JSON = new ObjectMapper();

  private final Configuration conf = new YarnConfiguration();
  private final Map<String, Master> masters = new HashMap<>();

  private Client() {}

  /** Takes no arguments. */
  public static void main(String[] arguments) throws IOException {
    PrintStream out = System.out;
    var client = new Client();
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      out.println(client.answer(JSON.readTree(line)));
    }
    System.exit(0);
  }

  private JsonNode answer(JsonNode command) {
    try {
      return as(command.path("user").asText(System.getProperty("user.name")), () -> run(command));
    } catch (Exception failure) {
      return JSON.createObjectNode()
          .put(
              "error",
              (failure instanceof UndeclaredThrowableException ? failure.getCause() : failure)
                  .toString());
    }
  }

  private static <T> T as(String user, PrivilegedExceptionAction<T> action) throws Exception {
    return UserGroupInformation.createRemoteUser(user).doAs(action);
  }

  private JsonNode run(JsonNode command) throws Exception {
    String name = command.path("name").asText();
    switch (command.get("do").asText()) {
      case "tool" -> {
        return tool(name, texts(command.get("arguments")));
      }
      case "submit" -> masters.put(name, new Master(conf, command));
      case "ask" -> masters.get(name).ask(command);
      case "blacklist" ->
          masters.get(name).blacklist(texts(command.get("add")), texts(command.get("remove")));
      case "finish" -> masters.get(name).finish();
      case "look" -> {
        // Each answer describes it.
      }
      default -> throw new IllegalArgumentException(command.toString());
    }
    return masters.get(name).describe();
  }

  /** Runs one of Hadoop's commands. */
  private JsonNode tool(String className, List<String> arguments) throws Exception {
    var output = new ByteArrayOutputStream();
    var stream = new PrintStream(output, true, StandardCharsets.UTF_8);
    PrintStream err = System.err;
    System.setOut(stream);
    System.setErr(stream);
    try {
      Tool tool = (Tool) Class.forName(className).getConstructor().newInstance();
      if (tool instanceof YarnCLI cli) {
        cli.setSysOutPrintStream(stream);
        cli.setSysErrPrintStream(stream);
      }
      int status =
          ToolRunner.run(new YarnConfiguration(conf), tool, arguments.toArray(String[]::new));
      return JSON.createObjectNode()
          .put(status == 0 ? "output" : "error", output.toString(StandardCharsets.UTF_8));
    } finally {
      System.setErr(err);
    }
  }

  static List<String> texts(JsonNode list) {
    List<String> texts = new ArrayList<>();
    if (list != null) {
      list.forEach(text -> texts.add(text.asText()));
    }
    return texts;
  }
}
