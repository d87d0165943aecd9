import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Instant;
import java.util.function.Consumer;

/**
 * Runs an engine in one JVM, first to warm it up and then against the clock, which goes from the first byte
 * read to the last result written. Its state is static so that Flink's tasks can reach it.
 */
public class Trial {
    static final int CORES = Runtime.getRuntime().availableProcessors();
    static final long WARM_UP = 500_000;

    interface Engine {
        void run(String rules, long window) throws Exception;
    }

    private static Events events;
    private static PrintStream output;
    private static long limit, started, finished, count;

    /** Takes `RULES [WINDOW] EVENTS`. */
    static void main(String[] arguments, Engine engine) throws Exception {
        long window = arguments.length > 2 ? Long.parseLong(arguments[1]) : 0;
        events = Events.of(Path.of(arguments[arguments.length - 1]));
        prepare(WARM_UP, OutputStream.nullOutputStream());
        engine.run(arguments[0], window);
        prepare(Long.MAX_VALUE, new FileOutputStream(FileDescriptor.out));
        engine.run(arguments[0], window);
        output.println("{\"seconds\": " + (finished - started) / 1e9 + ", \"count\": " + count + "}");
        output.flush();
        System.exit(0);
    }

    private static void prepare(long mostEvents, OutputStream stream) {
        System.gc();
        limit = mostEvents;
        count = 0;
        output = new PrintStream(new BufferedOutputStream(stream, 1 << 16));
    }

    /** Starts the clock, and gives the time of the last event. */
    static long read(Consumer<Events.Event> consumer) throws Exception {
        long[] last = {0};
        started = System.nanoTime();
        events.read(limit, event -> {
            last[0] = event.time;
            consumer.accept(event);
        });
        return last[0];
    }

    static synchronized void write(String rule, String key, long time) {
        count++;
        output.print("{\"chronicle\":\"" + rule + "\",\"args\":[\"" + key + "\"],\"time\":\""
            + Instant.ofEpochMilli(time) + "\"}\n");
    }

    /** The last call stops the clock. */
    static synchronized void finish() {
        output.flush();
        finished = System.nanoTime();
    }
}
