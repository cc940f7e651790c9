from gradlab.publish.worksheets.key_digits import key_digits
from gradlab.record.expression.program import trace_expression


def test_a_key_has_the_digits_that_its_gradients_rest_on():
    trace = trace_expression("x=2; a=x*1.00002; b=sin(a); c=sin(x); b - c", {})
    of_values, of_gradients, _ = key_digits(trace)
    number_of = {value.name: at for at, value in enumerate(trace.values)}
    assert min(of_values[number_of["b"]], of_gradients[number_of["a"]]) >= 6
    assert of_gradients[number_of["x"]] == 4
