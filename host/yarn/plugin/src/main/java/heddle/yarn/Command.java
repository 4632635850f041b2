package heddle.yarn;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.InterruptedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.exceptions.YarnRuntimeException;

/** How to run the binary. */
final class Command {
  private static final String BINARY = "yarn.heddle.command";
  private static final String FILES = "yarn.heddle.files";
  private static final String DATA = "yarn.heddle.data";
  private static final String ARGUMENTS = "yarn.heddle.arguments";

  /** {@code VERSION} in the driver's {@code protocol.rs}. */
  private static final int PROTOCOL = 1;

  private final List<String> words = new ArrayList<>();
  private final List<String> files;

  Command(Configuration conf) {
    String binary = conf.getTrimmed(BINARY, "");
    if (binary.isEmpty()) {
      throw new YarnRuntimeException(BINARY + " must be the path of the heddle binary");
    }
    String data = conf.get(DATA, "${hadoop.tmp.dir}/yarn/heddle").trim();
    Collections.addAll(words, binary, "yarn", "--protocol=" + PROTOCOL, "--data=" + data);
    Collections.addAll(words, conf.getTrimmedStrings(ARGUMENTS));
    files = new ArrayList<>(conf.getTrimmedStringCollection(FILES));
  }

  Process start() throws IOException {
    return with().start();
  }

  /** Fails with Heddle's own message unless it can read the files. */
  void check() throws IOException {
    Process process = with("--check").redirectErrorStream(true).start();
    process.getOutputStream().close();
    try (BufferedReader output = linesOf(process.getInputStream())) {
      String message = output.lines().collect(Collectors.joining("\n"));
      if (process.waitFor() != 0) {
        throw new IOException("Heddle cannot start:\n" + message);
      }
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("Heddle's files have not been checked");
    } finally {
      process.destroyForcibly();
    }
  }

  private ProcessBuilder with(String... flags) {
    List<String> all = new ArrayList<>(words);
    Collections.addAll(all, flags);
    all.add("--");
    all.addAll(files);
    return new ProcessBuilder(all);
  }

  static BufferedReader linesOf(InputStream stream) {
    return new BufferedReader(new InputStreamReader(stream, StandardCharsets.UTF_8));
  }
}
