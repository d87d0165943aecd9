import io.siddhi.core.SiddhiAppRuntime;
import io.siddhi.core.SiddhiManager;
import io.siddhi.core.config.SiddhiQueryContext;
import io.siddhi.core.event.Event;
import io.siddhi.core.executor.ExpressionExecutor;
import io.siddhi.core.executor.function.FunctionExecutor;
import io.siddhi.core.stream.input.InputHandler;
import io.siddhi.core.stream.output.StreamCallback;
import io.siddhi.core.util.config.ConfigReader;
import io.siddhi.core.util.snapshot.state.State;
import io.siddhi.core.util.snapshot.state.StateFactory;
import io.siddhi.query.api.definition.Attribute;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.regex.Pattern;

/**
 * Siddhi in event time, on the queries of RULES.siddhi. It matches on the thread that sends an event, so each
 * core gets a runtime of its own and a share of the keys. A visit has one user, so no rule is split.
 */
public class SiddhiRunner {
    static final int BATCH = 1000;
    static final String FIELDS =
        "(time long, type string, key string, visit string, amount double, ip string, path string, value string)";
    static final Pattern TYPES = Pattern.compile("(?m)^-- types: (.*)$");

    static class Writer extends StreamCallback {
        @Override
        public void receive(Event[] found) {
            for (Event one : found) {
                Trial.write((String) one.getData(0), (String) one.getData(1), (Long) one.getData(2));
            }
        }
    }

    /** Siddhi's own regular expressions are in an extension that is shipped apart. */
    public static class Finds extends FunctionExecutor<State> {
        Pattern pattern;

        @Override
        protected StateFactory<State> init(
                ExpressionExecutor[] arguments, ConfigReader settings, SiddhiQueryContext query) {
            pattern = Pattern.compile((String) arguments[1].execute(null));
            return null;
        }

        @Override
        protected Object execute(Object[] arguments, State state) {
            return pattern.matcher((String) arguments[0]).find();
        }

        @Override
        protected Object execute(Object argument, State state) {
            throw new IllegalArgumentException("finds takes a text and a pattern");
        }

        @Override
        public Attribute.Type getReturnType() {
            return Attribute.Type.BOOL;
        }
    }

    static class Shard extends Thread {
        final SiddhiAppRuntime runtime;
        final Map<String, InputHandler> inputs = new HashMap<>();
        final BlockingQueue<List<Events.Event>> queue = new ArrayBlockingQueue<>(16);
        List<Events.Event> batch = new ArrayList<>();

        /** Each type has a stream of its own, so that an event meets only the queries that read it. */
        Shard(String queries, List<String> types) {
            StringBuilder app = new StringBuilder("@app:playback\n");
            for (String type : types) app.append("define stream " + type + FIELDS + ";\n");
            SiddhiManager manager = new SiddhiManager();
            manager.setExtension("text:finds", Finds.class);
            runtime = manager.createSiddhiAppRuntime(app + queries);
            for (String type : types) inputs.put(type, runtime.getInputHandler(type));
            runtime.addCallback("Found", new Writer());
            runtime.start();
            start();
        }

        void add(Events.Event event) {
            if (inputs.containsKey(event.type)) batch.add(event);
            if (batch.size() == BATCH) flush();
        }

        /** An empty batch ends the thread. */
        void flush() {
            try {
                queue.put(batch);
            } catch (InterruptedException error) {
                throw new IllegalStateException(error);
            }
            batch = new ArrayList<>();
        }

        void finish(long time) throws InterruptedException {
            Events.Event tick = new Events.Event();
            tick.type = "tick";
            tick.time = time;
            batch.add(tick);
            flush();
            flush();
            join();
        }

        @Override
        public void run() {
            try {
                for (List<Events.Event> events = queue.take(); !events.isEmpty(); events = queue.take()) {
                    for (Events.Event one : events) {
                        Object[] fields = {
                            one.time, one.type, one.key, one.visit, one.amount, one.ip, one.path, one.value
                        };
                        inputs.get(one.type).send(one.time, fields);
                    }
                }
            } catch (Exception error) {
                error.printStackTrace();
                System.exit(1);
            }
        }
    }

    static void run(String rules, long window) throws Exception {
        String queries = new String(SiddhiRunner.class.getResourceAsStream(rules + ".siddhi").readAllBytes());
        String types = TYPES.matcher(queries).results().findFirst().orElseThrow().group(1) + " tick";
        List<Shard> shards = new ArrayList<>();
        while (shards.size() < Trial.CORES) {
            shards.add(new Shard(queries.replace("WINDOW", String.valueOf(window)), List.of(types.split(" "))));
        }
        long last = Trial.read(event -> shards.get(Math.floorMod(event.key.hashCode(), shards.size())).add(event));
        for (Shard shard : shards) shard.finish(last);
        Trial.finish();
        for (Shard shard : shards) shard.runtime.shutdown();
    }

    public static void main(String[] arguments) throws Exception {
        Trial.main(arguments, SiddhiRunner::run);
    }
}
