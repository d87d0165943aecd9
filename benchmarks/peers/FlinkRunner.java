import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.IterativeCondition;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** Flink CEP in one JVM, on all cores, with object reuse, state on the heap and no checkpoints. */
public class FlinkRunner {
    /** What a pattern needs of an event. The less there is to shuffle and to keep, the faster Flink goes. */
    public static class Mark {
        public long time;
        public int steps; // a bit for each step that the event passes
        public String key, value;
    }

    /** Its one input record makes it read all the events. */
    static class Reader extends AbstractStreamOperator<Events.Event>
            implements OneInputStreamOperator<Long, Events.Event> {
        long count;

        @Override
        public void processElement(StreamRecord<Long> unused) throws Exception {
            StreamRecord<Events.Event> record = new StreamRecord<>(null);
            long last = Trial.read(event -> {
                output.collect(record.replace(event, event.time));
                // Watermarks by the wall clock, the default, would let a file pile up in the operators' queues.
                if (++count % 1000 == 0) output.emitWatermark(new Watermark(event.time - 1));
            });
            output.emitWatermark(new Watermark(last));
            Trial.finish();
        }

        /** Drops the infinite one at the end of the input, which would close the windows that are still open. */
        @Override
        public void processWatermark(Watermark unused) {}
    }

    /** Keeps from a pattern the events that it does not read. A rule of one event needs no pattern. */
    record Marker(FlinkRules.Rule rule) implements FlatMapFunction<Events.Event, Mark> {
        @Override
        public void flatMap(Events.Event event, Collector<Mark> marks) {
            int steps = 0;
            for (int step = 0; step < rule.steps().length; step++) {
                if (rule.steps()[step].test(event)) steps |= 1 << step;
            }
            if (steps == 0) return;
            if (rule.shape() == FlinkRules.Shape.SINGLE) {
                Trial.write(rule.name(), rule.key().apply(event), event.time);
                return;
            }
            Mark mark = new Mark();
            mark.time = event.time;
            mark.steps = steps;
            mark.key = rule.key().apply(event);
            if (rule.shape() == FlinkRules.Shape.CHANGE) mark.value = event.value;
            marks.collect(mark);
        }
    }

    static class Changed extends IterativeCondition<Mark> {
        @Override
        public boolean filter(Mark mark, Context<Mark> context) throws Exception {
            return !context.getEventsForPattern("0").iterator().next().value.equals(mark.value);
        }
    }

    static class Writer extends PatternProcessFunction<Mark, Long> {
        final FlinkRules.Rule rule;

        Writer(FlinkRules.Rule rule) {
            this.rule = rule;
        }

        @Override
        public void processMatch(Map<String, List<Mark>> match, Context context, Collector<Long> unused) {
            Mark first = match.get("0").get(0);
            boolean absence = rule.shape() == FlinkRules.Shape.ABSENCE;
            Trial.write(rule.name(), first.key, absence ? first.time + rule.window() : context.timestamp());
        }

        @Override
        public void close() {
            Trial.finish();
        }
    }

    static SimpleCondition<Mark> passes(int step) {
        return SimpleCondition.of(mark -> (mark.steps & 1 << step) != 0);
    }

    static Pattern<Mark, Mark> pattern(FlinkRules.Rule rule) {
        Pattern<Mark, Mark> pattern = Pattern.<Mark>begin("0").where(passes(0));
        // Flink leaves the bound out, as the range of an absence does and the other rules do not.
        Duration window = Duration.ofMillis(rule.window()), justOver = window.plusMillis(1);
        return switch (rule.shape()) {
            case CHANGE -> pattern.next("1").where(new Changed());
            case ABSENCE -> pattern.notFollowedBy("1").where(passes(1)).within(window);
            case GAP -> pattern.notFollowedBy("1").where(passes(1))
                .followedByAny("2").where(passes(2)).within(justOver);
            default -> {
                for (int step = 1; step < rule.steps().length; step++) {
                    pattern = pattern.followedByAny(String.valueOf(step)).where(passes(step));
                }
                yield pattern.within(justOver);
            }
        };
    }

    static void run(String rules, long window) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("taskmanager.memory.network.min", "256mb");
        settings.setString("taskmanager.memory.network.max", "256mb");
        for (String listener : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host")) {
            settings.setString(listener, "127.0.0.1");
        }
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        DataStream<Events.Event> events =
            flink.fromSequence(0, 0).transform("read", Types.GENERIC(Events.Event.class), new Reader()).startNewChain();
        for (FlinkRules.Rule rule : FlinkRules.named(rules, window)) {
            DataStream<Mark> marks = events.flatMap(new Marker(rule), TypeInformation.of(Mark.class));
            if (rule.shape() == FlinkRules.Shape.SINGLE) continue;
            CEP.pattern(marks.keyBy(mark -> mark.key, Types.STRING), pattern(rule))
                .inEventTime()
                .process(new Writer(rule))
                .setParallelism(Trial.CORES);
        }
        flink.execute();
    }

    public static void main(String[] arguments) throws Exception {
        Trial.main(arguments, FlinkRunner::run);
    }
}
