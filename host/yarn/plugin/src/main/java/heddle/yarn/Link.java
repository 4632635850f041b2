package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Starts and watches the binary, and carries the messages to and from it. */
final class Link {
  private static final Logger LOG = LoggerFactory.getLogger(Link.class);

  /** The binary writes a line each second. One that has not for so many is killed. */
  private static final int MAX_SILENCE = 60;

  /** The same at its start, when it may have policies to pull and to compile. */
  private static final int MAX_SILENCE_AT_START = 600;

  private static final int SECONDS_TO_END = 5;
  private static final int SECONDS_TO_ANSWER = 30;
  private static final int SECONDS_TO_RELOAD = 300;
  private static final long FIRST_PAUSE_MILLIS = 250;
  private static final long MAX_PAUSE_MILLIS = 30_000;

  private final Command command;
  private final Lock lock;
  private final Cluster cluster;
  private final Orders orders;
  private final CompletableFuture<Void> firstStart = new CompletableFuture<>();

  /**
   * In seconds. They are counted, so that a pause of this process is not held against the binary.
   */
  private final AtomicInteger silence = new AtomicInteger();

  private volatile Child child;
  private volatile boolean isStopping;
  private volatile Thread supervisor;
  private Thread clock;

  /** Set while the binary is ready. */
  private volatile String dashboard;

  Link(Command command, Lock lock, Cluster cluster, Orders orders) {
    this.command = command;
    this.lock = lock;
    this.cluster = cluster;
    this.orders = orders;
  }

  static Thread startThread(String name, Runnable work) {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  /** Returns once the binary has entered the cluster, or fails with its message. */
  void start() throws IOException, InterruptedException {
    supervisor = startThread("heddle-orders", this::supervise);
    clock = startThread("heddle-clock", this::keepTime);
    try {
      firstStart.get();
    } catch (ExecutionException failure) {
      throw new IOException(failure.getCause().getMessage());
    }
  }

  void stop() throws InterruptedException {
    isStopping = true;
    if (supervisor == null) {
      return;
    }
    clock.interrupt();
    Child last = child;
    if (last != null) {
      last.askToEnd();
      last.await(SECONDS_TO_END);
    }
    supervisor.interrupt();
    supervisor.join();
  }

  /** The address of Heddle's own dashboard, or null while the binary is down. */
  String dashboard() {
    return dashboard;
  }

  /** Has the binary read its files again, and fails with its message if they are wrong. */
  void reload() throws IOException {
    if (supervisor == null) {
      command.check();
      return;
    }
    try {
      ask(JsonNodeFactory.instance.textNode("reload"), SECONDS_TO_RELOAD);
    } catch (YarnException refusal) {
      throw new IOException(refusal.getMessage());
    }
  }

  /** Returns the queue's path, or fails with Heddle's reason. */
  String askForQueue(JsonNode question) throws YarnException {
    return ask(question, SECONDS_TO_ANSWER).path("queue").path("path").asText();
  }

  private JsonNode ask(JsonNode question, int seconds) throws YarnException {
    CompletableFuture<JsonNode> answer = cluster.changes.questions.ask(question);
    try {
      JsonNode given = answer.get(seconds, TimeUnit.SECONDS);
      if (given.hasNonNull("refusal")) {
        throw new YarnException("Heddle refuses: " + given.get("refusal").asText());
      }
      return given;
    } catch (TimeoutException | ExecutionException silent) {
      throw new YarnException(
          "Heddle has not answered in " + seconds + " s; see the ResourceManager's log");
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      throw new YarnException(interruption);
    } finally {
      answer.cancel(false);
    }
  }

  private void supervise() {
    long pause = FIRST_PAUSE_MILLIS;
    try {
      while (!isStopping) {
        long began = System.nanoTime();
        String cause = runOnce();
        if (firstStart.completeExceptionally(new IOException(cause)) || isStopping) {
          return;
        }
        boolean hasLasted =
            TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - began) > MAX_PAUSE_MILLIS;
        pause = hasLasted ? FIRST_PAUSE_MILLIS : Math.min(2 * pause, MAX_PAUSE_MILLIS);
        LOG.error("Containers go on, and Heddle is started again in {} ms. {}", pause, cause);
        locked(cluster::noteOutage);
        Thread.sleep(pause);
      }
    } catch (InterruptedException stop) {
      firstStart.completeExceptionally(stop);
    }
  }

  /** Returns why the binary has ended. */
  private String runOnce() throws InterruptedException {
    Child own;
    try {
      own = new Child(command);
    } catch (IOException failure) {
      return failure.getMessage();
    }
    silence.set(0);
    child = own;
    locked(cluster::forgetBinary);
    Thread writer = startThread("heddle-reports", () -> writeReports(own));
    try {
      readOrders(own);
    } catch (IOException | RuntimeException failure) {
      // The two sides may disagree now, and a new start sets that right.
      if (!isStopping) {
        LOG.error("Heddle's orders cannot be followed", failure);
        own.kill();
      }
    } finally {
      dashboard = null;
      writer.interrupt();
    }
    String cause = own.await(SECONDS_TO_END);
    writer.join();
    return cause;
  }

  private void readOrders(Child own) throws IOException {
    while (!isStopping) {
      JsonNode line = own.read();
      if (line == null) {
        return;
      }
      silence.set(0);
      if (line.path(0).has("ready")) {
        dashboard = line.path(0).path("ready").path("dashboard").asText();
        firstStart.complete(null);
      } else {
        locked(() -> line.forEach(orders::carryOut));
      }
    }
  }

  private void writeReports(Child own) {
    try {
      while (true) {
        ArrayNode reports = Json.list();
        locked(() -> cluster.report(reports));
        own.write(reports);
        cluster.changes.await();
      }
    } catch (IOException | InterruptedException ended) {
      LOG.debug("Heddle reads no more", ended);
    } catch (RuntimeException failure) {
      LOG.error("The cluster cannot be reported to Heddle", failure);
      own.kill();
    }
  }

  private void keepTime() {
    try {
      while (true) {
        TimeUnit.SECONDS.sleep(1);
        locked(cluster::passSecond);
        Child own = child;
        if (own != null
            && silence.incrementAndGet()
                == (dashboard == null ? MAX_SILENCE_AT_START : MAX_SILENCE)) {
          LOG.error("Heddle has been silent for {} s, and is killed", silence.get());
          own.kill();
        }
      }
    } catch (InterruptedException stop) {
      LOG.debug("The scheduler stops", stop);
    }
  }

  private void locked(Runnable work) {
    lock.lock();
    try {
      work.run();
    } finally {
      lock.unlock();
    }
  }
}
