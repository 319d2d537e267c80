/* What qemu's machine lacks of an SoC: clock generators, a thermometer, and units that scale with devfreq.
 * Everything that hilbench reads and writes is the kernel's own. */
#include <linux/clk-provider.h>
#include <linux/clk.h>
#include <linux/devfreq.h>
#include <linux/devfreq_cooling.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_opp.h>
#include <linux/thermal.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#define thermal_zone_device_ops thermal_zone_of_device_ops
#define devm_thermal_of_zone_register devm_thermal_zone_of_sensor_register
typedef void zone;
#else
typedef struct thermal_zone_device zone;
#endif

static int celsius = 30;
module_param(celsius, int, 0644);

struct generator {
	struct clk_hw hw;
	unsigned long rate;
};

static unsigned long get_rate(struct clk_hw *hw, unsigned long parent)
{
	return container_of(hw, struct generator, hw)->rate;
}

static int set_rate(struct clk_hw *hw, unsigned long rate, unsigned long parent)
{
	container_of(hw, struct generator, hw)->rate = rate;
	return 0;
}

static int take_any_rate(struct clk_hw *hw, struct clk_rate_request *request)
{
	return 0;
}

static int add_generator(struct device *dev)
{
	static const struct clk_ops ops = {
		.recalc_rate = get_rate, .set_rate = set_rate, .determine_rate = take_any_rate,
	};
	struct generator *generator = devm_kzalloc(dev, sizeof(*generator), GFP_KERNEL);

	if (!generator)
		return -ENOMEM;
	generator->rate = 600000000;
	generator->hw.init = CLK_HW_INIT_NO_PARENT(dev->of_node->name, &ops, 0);
	return devm_clk_hw_register(dev, &generator->hw) ?:
		       devm_of_clk_add_hw_provider(dev, of_clk_hw_simple_get, &generator->hw);
}

static int get_temp(zone *unused, int *millicelsius)
{
	*millicelsius = 1000 * celsius;
	return 0;
}

static int add_thermometer(struct device *dev)
{
	static const struct thermal_zone_device_ops ops = { .get_temp = get_temp };

	return PTR_ERR_OR_ZERO(devm_thermal_of_zone_register(dev, 0, NULL, &ops));
}

static int set_freq(struct device *dev, unsigned long *freq, u32 flags)
{
	struct dev_pm_opp *step = devfreq_recommended_opp(dev, freq, flags);

	if (IS_ERR(step))
		return PTR_ERR(step);
	dev_pm_opp_put(step);
	return dev_pm_opp_set_rate(dev, *freq);
}

static int get_freq(struct device *dev, unsigned long *freq)
{
	*freq = clk_get_rate(dev_get_drvdata(dev));
	return 0;
}

static int report_idle(struct device *dev, struct devfreq_dev_status *status)
{
	status->busy_time = 0;
	status->total_time = 100;
	return get_freq(dev, &status->current_frequency);
}

static int add_unit(struct device *dev)
{
	const struct devfreq_dev_profile common = {
		.initial_freq = 600000000, .polling_ms = 50,
		.target = set_freq, .get_cur_freq = get_freq, .get_dev_status = report_idle,
	};
	struct devfreq_dev_profile *profile = devm_kmemdup(dev, &common, sizeof(common), GFP_KERNEL);
	struct clk *clock = devm_clk_get(dev, NULL);
	struct devfreq *unit;

	if (IS_ERR(clock))
		return PTR_ERR(clock);
	dev_set_drvdata(dev, clock);
	if (!profile || dev_pm_opp_of_add_table(dev))
		return -EINVAL;
	unit = devm_devfreq_add_device(dev, profile, DEVFREQ_GOV_SIMPLE_ONDEMAND, NULL);
	if (IS_ERR(unit))
		return PTR_ERR(unit);
	if (!of_find_property(dev->of_node, "#cooling-cells", NULL))
		return 0;
	return PTR_ERR_OR_ZERO(of_devfreq_cooling_register(dev->of_node, unit));
}

static const struct of_device_id parts[] = {
	{ .compatible = "hilbench,generator", .data = add_generator },
	{ .compatible = "hilbench,thermometer", .data = add_thermometer },
	{ .compatible = "hilbench,unit", .data = add_unit },
	{},
};

static int probe(struct platform_device *part)
{
	int (*add)(struct device *) = device_get_match_data(&part->dev);

	return add(&part->dev);
}

static struct platform_driver soc = { .probe = probe, .driver = { .name = "parts", .of_match_table = parts } };
module_platform_driver(soc);

/* The kernel offers the clock and thermal frameworks to no other modules. */
MODULE_LICENSE("GPL");
